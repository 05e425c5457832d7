// What the pages of running projects share: refreshing, the chart and the counts.

import { call } from "./api.js";
import { card, count, fill, h, soft } from "./dom.js";

const REFRESH_MS = 5000;

// A page that `draw` redraws whenever the project has changed, for as long as it is shown.
export async function live(project, draw) {
  const page = h(".stack");
  let seen;
  async function update(latest) {
    const mark = JSON.stringify(latest.result) + latest.asked + latest.late + latest.duplicate + latest.unknown;
    if (mark !== seen) fill(page, await draw(latest), received(latest));
    seen = mark;
  }
  await update(project);
  async function refresh() {
    if (!page.isConnected) return;
    if (!document.hidden && !page.contains(document.activeElement)) await call("GET", `/${project.name}`).then(update, () => {});
    setTimeout(refresh, REFRESH_MS);
  }
  setTimeout(refresh, REFRESH_MS);
  return page;
}

export const outlook = (project) => call("GET", `/${project.name}/outlook`);

export function chart(project, title) {
  const holder = card(title, soft("Drawing…"));
  const width = Math.max(240, document.querySelector("main").clientWidth - 72);
  call("GET", `/${project.name}/chart?width=${width}`).then((drawing) => {
    const image = h("img.chart", { alt: title, src: URL.createObjectURL(drawing) });
    image.addEventListener("load", () => URL.revokeObjectURL(image.src));
    holder.lastChild.replaceWith(image);
  }, (error) => holder.lastChild.replaceWith(soft(error.message)));
  return holder;
}

const received = (project) => project.told !== null && soft(
  `${count(project.asked)} asked and ${count(project.told)} told. Not learned from: ${count(project.late)} late, `,
  `${count(project.duplicate)} duplicate, ${count(project.conflict)} conflicting, ${count(project.unknown)} unknown and `,
  `${count(project.withdrawn)} withdrawn.`);
