// The code that calls a project. Only its name, which is plain, is written into the code.

import { button, h } from "./dom.js";

function examples({ name, kind }) {
  const post = (route, body) => `curl ${location.origin}/v1/projects/${name}/${route} \\
  -H "Authorization: Bearer $NEXTBEST_KEY" --json '${body}'`;
  const start = `import os\nimport nextbest as nb\n\nclient = nb.Client("${location.origin}", os.environ["NEXTBEST_KEY"])\n`;
  if (kind === "diagnosis") {
    return {
      Python: `${start}case = client.project("${name}").open_case()
while not case.done:
    question = case.ask()
    case.tell(question, input(f"{question.text} {question.options} "))
print(case.result()["best"])`,
      curl: [`CASE=$(${post("cases", "{}")} | jq -r .case)`, post("cases/$CASE/ask", '{"id": "q-1"}'),
        post("cases/$CASE/tell", '{"id": "q-1", "outcome": null}')].join("\n"),
    };
  }
  const visitor = ['{"country": "se", "age": 31}', ', "context": {"country": "se", "age": 31}'];
  const [argument, json, outcome = "1", told = outcome] = {
    bandit: visitor,
    "front-page": [...visitor, "[choice.action[0]]", "[]"],
    experiment: ['user="u17"', ', "user": "u17"'],
    auction: ["", ""],
  }[kind];
  return {
    Python: `${start}project = client.project("${name}")
choice = project.ask(${argument})
print(choice.action)
project.tell(choice, ${outcome})`,
    curl: `${post("ask", `{"id": "visit-1"${json}}`)}\n${post("tell", `{"id": "visit-1", "outcome": ${told}}`)}`,
  };
}

export function snippets(project) {
  const code = h("pre", { tabindex: 0, role: "group", "aria-label": "Code" });
  const tabs = Object.entries(examples(project)).map(([language, text]) => button(language, () => {
    code.textContent = text;
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.textContent === language);
  }));
  tabs[0].click();
  return h("section.card", null, h(".row.spread", null, h("h2", null, "Call it from your code"), h(".row", null, tabs)), code);
}
