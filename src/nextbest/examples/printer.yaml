# A troubleshooter for a home inkjet printer. Its probabilities are invented, not measured.
# A cost is roughly the effort of answering: 1 for a glance, 10 for a walk to the router and back.

noise: 0.02

questions:
  trouble:
    text: What goes wrong when you print?
    answers: [nothing comes out, paper trouble, the page looks wrong, it is very slow]
    usually: nothing comes out
  power-light:
    text: What is the printer's power light doing?
    answers: [steady, blinking, off]
    usually: {steady: 0.96, blinking: 0.035}
  message:
    text: What does the printer's own display say?
    answers: [nothing unusual, something about paper, something about ink, door open, an error code]
    usually: {nothing unusual: 0.96}
    requires: {power-light: [steady, blinking]}
  socket:
    text: Does a lamp work in the printer's wall socket?
    usually: yes
    cost: 4
    requires: {power-light: off}
  cord:
    text: Is the power cord firmly in at both ends?
    usually: yes
    cost: 2
    requires: {power-light: off}
  connection:
    text: How is the printer connected?
    answers: [Wi-Fi, USB cable]
    usually: {Wi-Fi: 0.75}
  computer-says:
    text: What status does the computer show for the printer?
    answers: [ready, offline, paused, error, not listed]
    usually: {ready: 0.9}
    cost: 2
  queue:
    text: Is an older job stuck at the top of the print queue?
    usually: 0.05
    cost: 2
  selected:
    text: Does the print dialog show this printer, not another one or "Save as PDF"?
    usually: yes
    cost: 2
  other-app:
    text: Does the same trouble happen when you print from another program?
    usually: 0.97
    cost: 4
  other-device:
    text: Does it print properly from a phone or another computer?
    usually: 0.03
    cost: 6
    requires: {connection: Wi-Fi}
  wifi-light:
    text: Is the printer's Wi-Fi light on and steady?
    usually: 0.96
    requires: {connection: Wi-Fi}
  same-network:
    text: Are the computer and the printer on Wi-Fi networks of the same name?
    usually: 0.97
    cost: 4
    requires: {connection: Wi-Fi}
  vpn:
    text: Is the computer connected to a VPN?
    usually: 0.04
    requires: {connection: Wi-Fi}
  far:
    text: Is the printer two or more rooms away from the router?
    usually: 0.15
    requires: {connection: Wi-Fi}
  other-cable:
    text: Does it work with another USB cable or port?
    cost: 8
    requires: {connection: USB cable}
  recent:
    text: Did any of these happen just before the trouble began?
    multiple: yes
    answers: [computer update, new router or password, power cut, new cartridge, weeks without printing]
    usually: {computer update: 0.1, new cartridge: 0.05, weeks without printing: 0.08}
    cost: 2
  feed:
    text: What does the paper do?
    answers: [is not picked up, stops halfway, several sheets go in at once, goes in crooked]
    requires: {trouble: paper trouble}
  tray:
    text: Is there paper in the tray?
    usually: 0.99
  guides:
    text: Do the tray's guides sit snugly against the paper?
    usually: 0.9
    cost: 2
  damp:
    text: Does the paper feel limp or curled?
    usually: 0.04
    cost: 2
  look:
    text: What is wrong with the page?
    answers: [faded or blank, white stripes, wrong colours, smudges, doubled lines, cut off or the wrong size, strange symbols]
    requires: {trouble: the page looks wrong}
  draft:
    text: Is the print quality set to Draft or Economy?
    usually: 0.04
    cost: 2
  best:
    text: Is the print quality set to Best or Photo?
    usually: 0.04
    cost: 2
  ink-level:
    text: Which cartridge shows as empty or nearly so?
    answers: [neither, black, colour]
    usually: {neither: 0.9}
    cost: 2
  # Printing the built-in test page is the slow part. A second look at it is quick.
  test-page:
    text: Print the printer's own test page from its menu. Does it come out properly?
    usually: 0.96
    cost: 6
    group: test page
    shared_cost: 1
    requires: {power-light: steady}
  address:
    text: Does the IP address on the test page match the one in the computer's printer settings?
    usually: 0.95
    cost: 8
    group: test page
    shared_cost: 3
    requires: {connection: Wi-Fi, power-light: steady}
  # So is opening the printer.
  scraps:
    text: Open the printer. Is there paper, or a scrap of it, inside?
    cost: 5
    group: inside
    shared_cost: 1
  tape:
    text: Open the printer. Is there still protective tape on a cartridge?
    usually: 0.005
    cost: 6
    group: inside
    shared_cost: 2
  carriage:
    text: Open the printer. Does the cartridge holder slide freely from side to side?
    usually: yes
    cost: 5
    group: inside
    shared_cost: 1

causes:
  Power cord loose:
    prior: 3
    answers: {power-light: off, cord: 0.05, computer-says: {offline: 0.95}}
  Wall socket dead:
    prior: 1
    answers: {power-light: off, socket: no, computer-says: {offline: 0.95}, recent: {power cut: 0.5}}
  Power supply failed:
    prior: 1
    answers: {power-light: off, computer-says: {offline: 0.95}, recent: {power cut: 0.4}}
  Printer dropped off the Wi-Fi:
    prior: 10
    answers:
      connection: {Wi-Fi: 1}
      computer-says: {offline: 0.92}
      wifi-light: 0.04
      same-network: 0.1
      recent: {new router or password: 0.55, power cut: 0.15}
  Computer on another network:
    prior: 4
    answers:
      connection: {Wi-Fi: 1}
      computer-says: {offline: 0.8, not listed: 0.17}
      same-network: 0.03
      other-device: 0.75
      recent: {new router or password: 0.25}
  VPN hides the printer:
    prior: 4
    answers: {connection: {Wi-Fi: 1}, computer-says: {offline: 0.9}, vpn: yes, other-device: 0.97}
  Printer's IP address changed:
    prior: 5
    answers:
      connection: {Wi-Fi: 1}
      computer-says: {offline: 0.92}
      address: 0.03
      other-device: 0.85
      recent: {power cut: 0.3, new router or password: 0.3}
  Weak Wi-Fi signal:
    prior: 3
    answers:
      trouble: {it is very slow: 0.8, nothing comes out: 0.19}
      connection: {Wi-Fi: 1}
      far: 0.93
      wifi-light: 0.6
      computer-says: {ready: 0.6, offline: 0.35}
  USB cable or port faulty:
    prior: 3
    answers:
      connection: {USB cable: 1}
      computer-says: {offline: 0.6, not listed: 0.35}
      other-cable: 0.95
  Print queue stuck:
    prior: 7
    answers: {queue: 0.97, computer-says: {error: 0.5, ready: 0.45}, other-device: 0.9}
  Printing is paused:
    prior: 2
    answers: {computer-says: paused, queue: 0.6, other-device: 0.95}
  Wrong printer selected:
    prior: 4
    answers: {selected: no, other-device: 0.95, other-app: 0.5}
  Driver missing or damaged:
    prior: 5
    answers:
      trouble: {nothing comes out: 0.65, the page looks wrong: 0.33}
      look: {strange symbols: 0.92}
      computer-says: {error: 0.45, not listed: 0.4}
      other-device: 0.96
      recent: {computer update: 0.75}
  Fault in one program:
    prior: 2
    answers:
      trouble: {nothing comes out: 0.5, the page looks wrong: 0.3, it is very slow: 0.19}
      look: {strange symbols: 0.55, cut off or the wrong size: 0.3}
      other-app: no
      other-device: 0.9
  Door not latched:
    prior: 2
    answers:
      power-light: {blinking: 0.8, steady: 0.19}
      message: {door open: 0.96}
      computer-says: {error: 0.8}
      test-page: no
  Out of paper:
    prior: 4
    answers:
      trouble: {nothing comes out: 0.6, paper trouble: 0.39}
      power-light: {blinking: 0.7, steady: 0.29}
      message: {something about paper: 0.95}
      computer-says: {error: 0.7}
      feed: is not picked up
      tray: no
      test-page: no
  Paper jam:
    prior: 8
    answers:
      trouble: {paper trouble: 0.85, nothing comes out: 0.14}
      power-light: {blinking: 0.85, steady: 0.14}
      message: {something about paper: 0.9}
      computer-says: {error: 0.8}
      feed: {stops halfway: 0.92}
      scraps: 0.95
      carriage: 0.6
      test-page: no
  Feed rollers dirty or worn:
    prior: 4
    answers:
      trouble: {paper trouble: 0.95}
      power-light: {blinking: 0.5, steady: 0.49}
      message: {something about paper: 0.7, nothing unusual: 0.28}
      feed: {is not picked up: 0.9}
      test-page: 0.2
  Damp paper:
    prior: 2
    answers:
      trouble: {paper trouble: 0.85, the page looks wrong: 0.14}
      feed: {several sheets go in at once: 0.85, stops halfway: 0.1}
      look: {smudges: 0.9}
      damp: 0.92
      test-page: 0.4
  Paper guides loose:
    prior: 2
    answers: {trouble: {paper trouble: 0.95}, feed: {goes in crooked: 0.92}, guides: 0.04, test-page: 0.3}
  Cartridge holder blocked:
    prior: 1.5
    answers:
      power-light: {blinking: 0.9, steady: 0.09}
      message: {an error code: 0.85, something about paper: 0.1}
      computer-says: {error: 0.85}
      carriage: 0.04
      test-page: no
  Cartridge not recognised:
    prior: 4
    answers:
      power-light: {blinking: 0.75, steady: 0.24}
      message: {something about ink: 0.93}
      computer-says: {error: 0.8}
      recent: {new cartridge: 0.85}
      test-page: no
  Tape left on a new cartridge:
    prior: 1
    answers:
      trouble: {the page looks wrong: 0.8, nothing comes out: 0.19}
      look: {faded or blank: 0.8, wrong colours: 0.17}
      recent: {new cartridge: 0.98}
      tape: yes
      test-page: no
  Black ink empty:
    prior: 7
    answers:
      trouble: {the page looks wrong: 0.8, nothing comes out: 0.19}
      message: {something about ink: 0.75, nothing unusual: 0.23}
      look: {faded or blank: 0.85, white stripes: 0.12}
      ink-level: {black: 0.96}
      test-page: no
  Colour ink empty:
    prior: 4
    answers:
      trouble: {the page looks wrong: 0.9, nothing comes out: 0.09}
      message: {something about ink: 0.75, nothing unusual: 0.23}
      look: {wrong colours: 0.92}
      ink-level: {colour: 0.96}
      test-page: 0.05
  Print head clogged:
    prior: 6
    answers:
      trouble: the page looks wrong
      look: {white stripes: 0.7, faded or blank: 0.14, wrong colours: 0.14}
      recent: {weeks without printing: 0.75}
      test-page: 0.03
  Print head out of line:
    prior: 2
    answers:
      trouble: the page looks wrong
      look: {doubled lines: 0.94}
      recent: {new cartridge: 0.5}
      test-page: 0.1
  Ink on the rollers:
    prior: 2
    answers: {trouble: the page looks wrong, look: {smudges: 0.95}, test-page: 0.1}
  Draft mode is on:
    prior: 2
    answers:
      trouble: the page looks wrong
      look: {faded or blank: 0.85, white stripes: 0.1}
      draft: yes
      other-device: 0.9
  Wrong paper size set:
    prior: 3
    answers:
      trouble: {the page looks wrong: 0.9, nothing comes out: 0.09}
      message: {something about paper: 0.2, nothing unusual: 0.78}
      look: {cut off or the wrong size: 0.96}
      other-app: 0.6
      other-device: 0.85
  Quality set higher than needed:
    prior: 2
    answers: {trouble: it is very slow, best: yes, other-device: 0.85}
