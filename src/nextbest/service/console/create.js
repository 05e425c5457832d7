// A new project, from a form or from a file.

import { call, formatOf } from "./api.js";
import { field, fill, h, soft } from "./dom.js";
import { addArticles } from "./news.js";

const STARTER = `questions:
  lights: {text: "Are the router's lights on?"}
  others: {text: "Do other devices connect?"}
causes:
  Router has no power:
    answers: {lights: no, others: no}
  Line is down:
    answers: {lights: yes, others: no}
  This device's Wi-Fi is off:
    answers: {lights: yes, others: yes}
`;
const FILES = {
  diagnosis: "A YAML model, or a table with a row for each past case.",
  experiment: "A table of period, arm, visitors and outcomes.",
  bandit: "A table with a row for each item: its name, then its features.",
  "front-page": "Articles: a saved RSS or Atom feed, JSON Lines, or a table with a title column.",
};

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const area = (name, text = "") => h("textarea", { name, rows: text ? 11 : 4, required: true }, text);
const number = (name, value) => h("input", { name, value, type: "number", step: "any", min: 0, required: true });
const select = (name, options) =>
  h("select", { name }, Object.entries(options).map(([value, text]) => h("option", { value }, text)));
const margin = () => field("Margin, in percentage points", number("margin", 0.25), "A difference too small to matter.");

// For each kind: its fields, and the settings that they make.
const FORMS = {
  diagnosis: [() => field("Questions and causes", area("yaml", STARTER)), ({ yaml }) => ({ yaml })],
  experiment: [
    () => [field("Variants", area("arms"), "One on each line. The first is the control."), margin()],
    (given) => ({ arms: lines(given.arms), control: lines(given.arms)[0], margin: given.margin / 100 }),
  ],
  bandit: [
    () => field("Items", area("actions"), "One on each line. A request may also bring its own."),
    (given) => ({ actions: lines(given.actions) }),
  ],
  "front-page": [
    () => field("Articles on a page", number("size", 6), "You add the articles next."),
    (given) => ({ size: Number(given.size) }),
  ],
};

// The upload's query parameters for an experiment's table. Each label is the name that errors use.
const text = (name) => h("input", { name });
const list = (name) => h("textarea", { name, rows: 2 });
const choice = (options) => (name) => select(name, options);
const TABLE_OPTIONS = {
  control: [text, "The arm that wins ties. By default, an arm named control."],
  split: [list, "How traffic was meant to be split: even, observed, or a line of ARM=SHARE for each arm."],
  burn_in_days: [text, "How many first days are not used as evidence."],
  cumulative: [choice({ "": "Detect", true: "true: running totals", false: "false: each period's own numbers" })],
  independent: [choice({ "": "false", true: "true" }), "Whether each session or view was randomised separately."],
  outcome_format: [choice({ "": "Detect", sum: "sum", fraction: "fraction", percent: "percent" })],
  outcome_type: [choice({ "": "binary", revenue: "revenue" })],
  cap: [text, "The most that one visitor's revenue counts for."],
  period_column: [text],
  arm_column: [text],
  visitors_column: [text],
  outcomes_column: [text],
  user_column: [text],
  segment_column: [list, "Columns of separate groups of visitors, whose rows are summed. One on each line."],
  where: [list, "Use only these rows. A COLUMN=VALUE on each line."],
  keep: [list, "Labels that are data, although they look like totals or placeholders. One on each line."],
};
const tableOptions = () => h("details", null, h("summary", null, "Table options"),
  h(".stack", null, Object.entries(TABLE_OPTIONS).map(([name, [input, hint]]) => field(name, input(name), hint))));

function fileFields(kind) {
  const accept = ".csv,.tsv,.xlsx,.parquet,.arff,.yaml,.yml,.nextbest,.rss,.atom,.xml,.json,.jsonl";
  return [
    field("File", h("input", { name: "file", type: "file", accept, required: true }), `${FILES[kind]} Or a saved .nextbest file.`),
    kind === "diagnosis" && field("Column of causes", h("input", { name: "target", value: "class" }), "For a table of cases."),
    kind === "experiment" && [margin(), tableOptions()],
  ];
}

export function createPage(title) {
  const kind = select("kind", { diagnosis: "Diagnosis: what to ask", experiment: "Experiment: what to try", bandit: "Bandit: what to show", "front-page": "Front page: which news to show" });
  const source = select("source", { form: "This form", file: "A file" });
  const details = h(".stack");
  const submit = h("button.primary", null, "Create project");
  const note = soft();
  const redraw = () => fill(details, source.value === "file" ? fileFields(kind.value) : FORMS[kind.value][0]());
  for (const each of [kind, source]) each.addEventListener("change", redraw);
  redraw();

  async function onsubmit(event) {
    const given = Object.fromEntries(new FormData(event.target));
    note.textContent = "Creating it. The first project of a kind takes longer.";
    try {
      const format = given.file && formatOf(given.file);
      if (given.file && given.kind === "front-page" && format !== "nextbest") {
        await call("PUT", `/${given.name}`, { kind: given.kind });
        await addArticles(given.name, given.file);
      } else if (given.file) {
        const query = new URLSearchParams({ format, kind: given.kind, target: given.target || "class", margin: (given.margin ?? 0) / 100 });
        for (const name of Object.keys(TABLE_OPTIONS)) {
          for (const value of lines(given[name] ?? "")) query.append(name, value);
        }
        const { notes } = await call("PUT", `/${given.name}/upload?${query}`, given.file);
        if (notes.length) {
          const link = h("a", { href: `#/projects/${given.name}` }, "Open the project");
          return fill(event.target, h("h2", null, "Project created"), notes.map((each) => h("p", null, each)), link);
        }
      } else {
        await call("PUT", `/${given.name}`, { kind: given.kind, ...FORMS[given.kind][1](given) });
      }
    } finally {
      note.textContent = "";
    }
    location.hash = `#/projects/${given.name}`;
  }

  const name = h("input", { name: "name", required: true, autofocus: true, maxlength: 64, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*" });
  return [title("New project"), h(".columns", null, h("form.card", { onsubmit },
    field("Name", name, "Letters, digits, dots, dashes and underscores."),
    field("Kind", kind), field("Start from", source), details, h(".row", null, submit, note)))];
}
