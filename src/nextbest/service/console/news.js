// A front page: a reader's view, the stories, and the labels that the sections need.

import { call, formatOf } from "./api.js";
import { button, card, count, field, figure, fill, h, pill, rate, soft, table, tiles } from "./dom.js";

const LISTED = 12;
const reports = new Map(); // What each project's last upload did.

export async function addArticles(name, file) {
  reports.set(name, await call("POST", `/${name}/articles/upload?format=${formatOf(file)}`, file));
}

function report(found) {
  const problems = found ? [...found.skipped, ...found.notes] : [];
  return h(".stack", { role: "status" }, found && [
    h("p", null, `${count(found.added.length)} articles added, ${count(found.known)} known and ${count(found.skipped.length)} skipped.`),
    problems.slice(0, LISTED).map((each) => soft(`${each.name}: ${each.reason}`)),
    problems.length > LISTED && soft(`And ${count(problems.length - LISTED)} more.`),
  ]);
}

function reader(base, changed) {
  const view = h(".stack");
  let page, clicked;
  const item = (key, ...content) => h("button", { type: "button", "aria-pressed": "false", onclick: async ({ currentTarget }) => {
    clicked = key ? { ...clicked, articles: [...new Set([...clicked.articles, key])] } : { ...clicked, ad: true };
    await call("POST", `${base}/click`, { id: page.id, outcome: clicked });
    currentTarget.setAttribute("aria-pressed", "true");
  } }, h("span", null, content));
  async function next() {
    if (page) await call("POST", `${base}/tell`, { id: page.id, outcome: clicked });
    [page, clicked] = [await call("POST", `${base}/ask`), { articles: [], ad: false }];
    fill(view, h(".choices", null,
      page.articles.map((each) => item(each.id, each.title,
        soft([each.section, each.source, each.related && `${each.related} more on this story`].filter(Boolean).join(" · ")))),
      page.ad && item(null, String(page.ad.name), soft(`Ad · a click costs ${figure(page.ad.price)}`))),
    h(".row", null, button("Next reader", next, ".primary")));
    view.querySelector("button").focus();
    await changed();
  }
  fill(view, h(".row", null, button("Show a page", next, ".primary")));
  return card("As a reader", soft("This is a real visit: the page learns from what you click."), view);
}

function labelling(base, { sections, accuracy, labels }, wanted, changed) {
  const give = (article, section) =>
    call("POST", `${base}/labels`, { article: article.id, section, check: article.check }).then(changed);
  const ask = (article) => {
    const other = h("input", { required: true, placeholder: "Another section", "aria-label": "Another section" });
    return h("li.stack", null, h("strong", null, article.title),
      h(".row", { role: "group", "aria-label": `Sections for ${article.title}` },
        sections.map(({ name }) => button(name, () => give(article, name)))),
      h("form", { onsubmit: () => give(article, other.value) }, other));
  };
  const { value, interval, checks, last_drop: drop } = accuracy;
  return card("Sections",
    soft(`${count(labels)} labels so far. `, value == null ? "Accuracy is not measured yet."
      : `Accuracy is ${rate(value)} (${rate(interval[0])} to ${rate(interval[1])}) on ${count(checks)} checks.`),
    drop && h("p.against", null, `Accuracy dropped from ${rate(drop.before)} to ${rate(drop.after)}, ${count(drop.checks_ago)} checks ago.`),
    h(".row", null, sections.map((each) => pill(`${each.name}: ${count(each.articles)}`))),
    wanted.length > 0 && [h("h3", null, "The labels that would help most"), h("ul.plain", null, wanted.map(ask))]);
}

export async function frontPage({ name }) {
  const base = `/${name}`;
  const [figures, sections, stories, uploaded] = [h(), h(), h(), h()];
  async function refresh() {
    const [{ result }, wanted] = await Promise.all([call("GET", base), call("GET", `${base}/labels/wanted?count=2`)]);
    fill(figures, tiles(["Stories", count(result.stories), `From ${count(result.articles)} articles.`],
      ["Pages shown", count(result.asked), `${count(result.open)} await their clicks.`],
      ["Clicks a page", figure(result.clicks_per_page)], ...result.auction ? [["Ad revenue", figure(result.auction.revenue)]] : []));
    fill(sections, labelling(base, result, wanted, refresh));
    fill(stories, result.stories > 0 && card("Top stories", table(["Story", "~Section", "~Sources", "Articles"],
      result.top_stories.slice(0, LISTED).map((each) =>
        [[each.title, each.blocked && pill("blocked", "out")], each.section ?? "–", count(each.sources), count(each.articles.length)]))));
    fill(uploaded, report(reports.get(name)));
  }
  await refresh();
  const file = h("input", { type: "file", required: true });
  const upload = card("Add articles", h("form", { onsubmit: () => addArticles(name, file.files[0]).then(refresh) },
    field("Feed or table", file, "RSS, Atom, JSON Lines, or a table with a title column."), h(".row", null, h("button", null, "Add"))), uploaded);
  return [figures, h(".columns", null, h(".stack", null, reader(base, refresh), stories), h(".stack", null, upload, sections))];
}
