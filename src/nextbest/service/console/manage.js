// A project's keys, model versions and data.

import { call, download } from "./api.js";
import { button, field, fill, h, soft, table } from "./dom.js";

const when = (seconds) => new Date(1000 * seconds).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
const part = (title, ...children) => h("details.card", null, h("summary", null, title), h(".stack", null, children));

// Fills a part when it is opened.
function opening(details, refresh) {
  details.addEventListener("toggle", () => details.open && refresh());
  return details;
}

function keys(base) {
  const [list, fresh] = [h(), h(".stack", { role: "status" })];
  const [label, origins] = [h("input"), h("input", { placeholder: "https://example.com" })];
  const revoke = (id) => button("Revoke", () => call("DELETE", `${base}/keys/${id}`).then(refresh), ".danger");
  async function refresh() {
    const found = await call("GET", `${base}/keys`);
    fill(list, found.length > 0 && table(["Key", "~Origins", "~Made", ""], found.map((key) =>
      [key.label || key.id, key.origins.join(", ") || "servers only", when(key.created), revoke(key.id)])));
  }
  async function onsubmit() {
    const made = await call("POST", `${base}/keys`, { label: label.value, origins: origins.value.split(/[\s,]+/).filter(Boolean) });
    fill(fresh, soft("Copy this key now. It is not shown again."), h("pre", null, made.key));
    await refresh();
  }
  return opening(part("Client keys", soft("A client key can only ask and tell, and only in this project."), list,
    h("form", { onsubmit }, field("Label", label), field("Browser origins", origins, "Leave it empty for a key that stays on your servers."),
      h(".row", null, h("button", null, "Make a key"))), fresh), refresh);
}

function versions(base, reload) {
  const list = h();
  const file = h("input", { type: "file", required: true });
  const restore = (version) => button("Roll back", () => call("PUT", `${base}/model?version=${version}`).then(reload));
  async function refresh() {
    const found = (await call("GET", `${base}/model/versions`)).reverse().slice(0, 20);
    fill(list, table(["Version", "Origin", "~Stored", ""], found.map((each, at) =>
      [String(each.version), each.origin, when(each.at), at ? restore(each.version) : "serving"])));
  }
  return opening(part("Model versions", list, h("form", { onsubmit: () => call("PUT", `${base}/model`, file.files[0]).then(reload) },
    field("Saved model", file, "The one that it replaces is kept."), h(".row", null, h("button", null, "Deploy")))), refresh);
}

export function manage({ name, kind }, reload) {
  const base = `/${name}`;
  async function remove() {
    if (prompt(`This deletes ${name} with all its events, for good. Type its name to go on.`) !== name) return;
    await call("DELETE", base);
    location.hash = "#/";
  }
  return [
    keys(base), ["bandit", "diagnosis"].includes(kind) && versions(base, reload),
    part("Data", h(".row", null,
      button("Export the log", () => download(`${base}/export`, `${name}.parquet`)),
      button("Download the model", () => download(`${base}/model`, `${name}.nextbest`)),
      button("Delete the project", remove, ".danger"))),
  ];
}
