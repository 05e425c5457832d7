// Which page an address shows.

import { call, signedIn, signIn, signOut } from "./api.js";
import { auctionPage, banditPage } from "./bandit.js";
import { createPage } from "./create.js";
import { diagnosisPage } from "./diagnosis.js";
import { card, field, fill, h, pill, reporting, soft } from "./dom.js";
import { experimentPage } from "./experiment.js";
import { frontPage } from "./news.js";
import { manage } from "./manage.js";
import { snippets } from "./snippets.js";

const KINDS = {
  diagnosis: [diagnosisPage, "Finds a cause in few questions"],
  experiment: [experimentPage, "Finds the best variant with few visitors"],
  bandit: [banditPage, "Learns what to show to whom"],
  "front-page": [frontPage, "Fills a news page for each reader"],
  auction: [auctionPage, "Sells a slot by the click"],
};
const title = (text) => h("h1", { tabindex: -1 }, text);

function signInPage() {
  const key = h("input", { type: "password", required: true, autocomplete: "off", autofocus: true });
  async function onsubmit() {
    signIn(key.value.trim());
    await call("GET", "").catch((error) => {
      signOut();
      throw error;
    });
    await show();
  }
  return h("form.card.narrow", { onsubmit }, title("Sign in"),
    field("Admin key", key, "It is NEXTBEST_ADMIN_KEY if that is set, or else in the file admin-key in the server's data folder."),
    h("button.primary", null, "Sign in"));
}

async function listPage() {
  const projects = await call("GET", "");
  return [
    h(".row.spread", null, title("Projects"), h("a.button.primary", { href: "#/new" }, "New project")),
    projects.length ? h(".gallery", null, projects.map(({ name, kind }) =>
      h("a.card", { href: `#/projects/${name}` },
        h(".row.spread", null, h("h2", null, name), pill(kind)),
        soft(KINDS[kind][1]))))
      : card("No projects yet", soft("Create one from a form, or from a file that you already have.")),
  ];
}

async function projectPage(name) {
  const project = await call("GET", `/${encodeURIComponent(name)}`);
  return [
    h(".row", null, title(project.name), pill(project.kind)),
    await KINDS[project.kind][0](project), snippets(project), manage(project, show),
  ];
}

let latest = 0;

async function show() {
  const [, first, name] = location.hash.split("/");
  const main = document.querySelector("main");
  const mine = ++latest;
  let page;
  try {
    if (signedIn()) page = await (first === "new" ? createPage(title) : name ? projectPage(name) : listPage());
  } catch (error) {
    page = [title("That did not work"), h("p", null, error.message)];
  }
  if (mine !== latest) return;
  fill(main, signedIn() ? page : signInPage());
  document.querySelector("nav").hidden = !signedIn();
  document.title = `${main.querySelector("h1").textContent} · nextbest`;
  (main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus();
}

addEventListener("hashchange", () => reporting(show)());
document.getElementById("sign-out").addEventListener("click", () => {
  signOut();
  show();
});
show();
