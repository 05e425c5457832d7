// A case, one question at a time.

import { call } from "./api.js";
import { bar, button, card, chance, field, figure, fill, h, pill, soft, spoken } from "./dom.js";

const ENDINGS = {
  "budget": "The budget is spent.",
  "no useful test": "More questions would not help.",
  "no cause fits": "These answers fit no known cause.",
};

function causes({ result, evidence }) {
  const clues = (name) => {
    const found = evidence.find((each) => each.name === name);
    return found && [["for", found.supporting], ["against", found.against]].map(([side, list]) =>
      list.slice(0, 2).map((clue) => soft(h(`span.${side}`, null, `${side} `), `${clue.text} ${spoken(clue.answer)}`)));
  };
  return card("Leading causes", h("ul.plain", null, result.alternatives.slice(0, 5).map(({ name, probability }) =>
    h("li", null, h(".row.spread", null, h("span", null, spoken(name)), h("strong", null, chance(probability))),
      bar(probability), clues(name)))));
}

const reasons = (why) => card("Why this question",
  soft(`Its answer is expected to tell ${figure(why.bits)} bits, at a cost of ${figure(why.cost)}.`),
  h("ul.plain", null, why.prospects.slice(0, 4).map((each) => h("li", null,
    h("strong", null, spoken(each.answer)), ` would point to ${spoken(each.leader)} (${chance(each.confidence)})`))));

const history = (answers) => answers.length > 0 && card("Answers so far", h("ul.plain", null, answers.map((each) =>
  h("li.row.spread", null, h("span", null, each.text), h("strong", null, spoken(each.answer))))));

export async function diagnosisPage(project) {
  const base = `/${project.name}/cases`;
  const page = h(".columns");
  let state;

  const step = (route, body) => call("POST", `${base}/${state.case}/${route}`, body);
  const withKey = (key, text, onclick) =>
    h("button", { type: "button", "aria-keyshortcuts": key, onclick }, key && h("kbd", { "aria-hidden": "true" }, key), " ", text);
  const undo = () => state.answers.length > 0 && state.resolved === null && withKey("u", "Undo", () => show(step("undo")));
  const restart = () => button("New case", () => show(call("POST", base)));

  function ask(question) {
    const answer = (outcome) => show(step("tell", { id: question.id, outcome }));
    const chosen = new Set();
    const toggle = (option, target) => target.setAttribute("aria-pressed", !chosen.delete(option) && !!chosen.add(option));
    const value = h("input", { type: "number", step: "any", required: true });
    return h("section.card", null,
      soft(`Question ${state.answers.length + 1}`),
      h("h2.headline", { tabindex: -1, autofocus: true }, question.text),
      question.multiple && soft("Choose all that apply."),
      h(".choices", null, question.options.map((option, at) => withKey(at < 9 ? String(at + 1) : null, spoken(option),
        (event) => (question.multiple ? toggle(option, event.currentTarget) : answer(option))))),
      question.numeric && h("form", { onsubmit: () => answer(value.valueAsNumber) }, field("Or type the number and press Enter", value)),
      h(".row", null, question.multiple && button("Continue", () => answer([...chosen]), ".primary"),
        withKey("?", "Don't know", () => answer(null)), undo(), state.answers.length > 0 && restart()));
  }

  function verdict({ result, resolved }) {
    const cause = h("select", null, project.result.causes.map((each) => h("option", { selected: each === result.best }, spoken(each))));
    const onsubmit = () => show(step("resolve", { cause: project.result.causes[cause.selectedIndex] }));
    const sure = result.status === "sure";
    return h(`section.card.${result.status}`, null, pill(sure ? "Sure" : "Unsure", result.status),
      h("h2.headline", { tabindex: -1, autofocus: true }, sure ? "" : "Best guess: ", spoken(result.best)),
      h("p", null, `${chance(result.confidence)} likely, after ${result.questions} question${result.questions === 1 ? "" : "s"}. `, ENDINGS[result.reason]),
      !sure && result.shortlist.length > 1 && soft(`Shortlist: ${spoken(result.shortlist)}`),
      resolved !== null ? soft(`Recorded as ${spoken(resolved)}. The model has learned from this case.`)
        : h("form", { onsubmit }, field("What was it really?", cause, "The model learns from each confirmed case."),
          h(".row", null, h("button.primary", null, "Confirm the cause"))),
      h(".row", null, undo(), restart()));
  }

  async function show(reply) {
    state = await reply;
    const question = state.done ? null : await step("ask");
    fill(page, h(".stack", null, question ? [ask(question), reasons(question.why)] : verdict(state), history(state.answers)), causes(state));
    page.querySelector("[autofocus]").focus();
  }

  page.addEventListener("keydown", (event) => {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    [...page.querySelectorAll("button")].find((each) => each.ariaKeyShortcuts === event.key)?.click();
  });
  await show(call("POST", base));
  return page;
}
