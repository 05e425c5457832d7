// Building blocks. Text only ever becomes a text node, so no name can turn into markup.

export function h(spec = "", properties, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), reporting(value));
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((each) => each != null && each !== false));
  return node;
}

// Runs one call at a time, and shows its error if it has one.
export function reporting(work) {
  let busy = false;
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    if (busy) return;
    busy = true;
    const alert = document.getElementById("alert");
    alert.textContent = "";
    try {
      await work(event);
    } catch (error) {
      alert.textContent = error.message;
    } finally {
      busy = false;
    }
  };
}

export const soft = (...children) => h("p.soft", null, children);
export const pill = (text, tone = "plain") => h(`span.pill.${tone}`, null, text);
export const button = (text, onclick, look = "") => h(`button${look}`, { type: "button", onclick }, text);
export const card = (title, ...children) => h("section.card", null, h("h2", null, title), children);
export const field = (title, input, hint) => h("label", null, title, input, hint && h("span.soft", null, hint));

export const tiles = (...each) => h(".tiles", null, each.map(([title, value, note]) =>
  h(".card.tile", null, soft(title), h("strong", null, value), note && soft(note))));

// A title that starts with "~" is that of a column which a phone leaves out.
export function table(titles, rows) {
  const cell = (tag, at, content) => h(titles[at].startsWith("~") ? `${tag}.wide` : tag, null, content);
  return h(".scroll", { tabindex: 0, role: "group", "aria-label": titles[0] }, h("table", null,
    h("thead", null, h("tr", null, titles.map((title, at) => cell("th", at, title.replace("~", ""))))),
    h("tbody", null, rows.map((row) => h("tr", null, row.map((content, at) => cell("td", at, content)))))));
}

const along = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

export const bar = (share) => h(".track", { "aria-hidden": "true" }, h(".fill", { style: { width: along(share) } }));

// An interval and its estimate, on an axis from -reach to reach.
export function interval(low, estimate, high, reach) {
  const at = (value) => Math.min(1, Math.max(0, 0.5 + value / (2 * reach)));
  return h(".track", { "aria-hidden": "true" },
    h(".range", { style: { left: along(at(low)), width: along(at(high) - at(low)) } }),
    h(".zero", { style: { left: "50%" } }),
    h(".point", { style: { left: along(at(estimate)) } }));
}

const format = (value, options) => (value == null ? "–" : value.toLocaleString("en", options));
export const count = (value) => format(value, { maximumFractionDigits: 0 });
export const figure = (value) => format(value, { maximumSignificantDigits: 3 });
export const signed = (value) => format(value, { maximumSignificantDigits: 2, signDisplay: "exceptZero" });
export const rate = (value) => format(value, { style: "percent", maximumSignificantDigits: 3 });

// A chance is never rounded up to certainty.
export function chance(value) {
  if (value > 0.99 && value < 1) return `${Math.min(99.9, 100 * value).toFixed(1)}%`;
  return value > 0 && value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`;
}

export function spoken(value) {
  if (Array.isArray(value)) return value.map(spoken).join(", ") || "none";
  return value === null ? "don't know" : value === true ? "yes" : value === false ? "no" : String(value);
}

export function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"]].find(([each]) => seconds >= 2 * each) ?? [60, "minute"];
  const amount = Math.max(1, Math.round(seconds / size));
  return `${count(amount)} ${unit}${amount === 1 ? "" : "s"}`;
}
