// One trial in full, opened from its row or from any plot.

const ATTEMPT_COLUMNS = [
  ["Attempt", "text"],
  ["Opened as", "text"],
  ["Outcome", "phase"],
  ["Node", "text"],
  ["Time", "seconds"],
  ["Message", "message"],
];

let openName = null;

function findTrial(name) {
  const number = Number(name.slice(name.lastIndexOf("-") + 1));
  const report = state.view.reports.find((each) => trialName(each, number) === name);
  const row = report?.table.rows.find((each) => each[0] === number);
  return row ? { name, report, row } : null;
}

// Its parameters, or else its other columns, as names and exact texts.
function listFacts({ report, row }, areParameters) {
  return report.table.columns.flatMap((column, at) =>
    at > 1 && row[at] !== null && column.kind !== "message" && !!column.exact === areParameters
      ? [[column.title, exactText(column, row[at])]]
      : [],
  );
}

function openTrial(name) {
  const trial = findTrial(name);
  if (!trial) return;
  openName = name;
  byId("trial").replaceChildren(trialCard(trial));
  byId("trial").showModal();
  scrollToErrors();
}

function refreshTrial() {
  if (!byId("trial").open) return;
  const trial = findTrial(openName);
  if (!trial) return byId("trial").close();
  patch(byId("trial"), trialCard(trial));
  scrollToErrors();
}

function trialCard(trial) {
  const { name, report, row } = trial;
  const section = (title, content) =>
    content && element("div", { "data-key": title }, element("h3", {}, title), content);
  return element(
    "div",
    { class: "card" },
    element(
      "div",
      { class: "toolbar" },
      element("h2", {}, `${name} `, pill(row[1])),
      element("label", {}, choiceBox(name), " Compare"),
      element("button", { "data-close": "", autofocus: "" }, "Close"),
    ),
    element("p", {}, row.at(-2)),
    section("Output", ownExcerpt(report.table.excerpts, row[0])),
    section("Parameters", chips(listFacts(trial, true))),
    section("Details", chips(listFacts(trial, false))),
    row.at(-1).length ? attemptsTable(row.at(-1)) : null,
    section("Its log", element("pre", { class: "command" }, `sweeplet logs ${name}${report.flags}`)),
  );
}

function ownExcerpt({ texts, places }, number) {
  const place = places[number];
  if (place === undefined) return null;
  if (place === null) return quiet("It left no output.");
  if (place in texts) return excerpt(texts[place]);
  return quiet(`This page holds only the first ${count(texts.length)} different excerpts.`);
}

function attemptsTable(attempts) {
  const heads = ATTEMPT_COLUMNS.map(([title, kind]) => element("th", { class: kind }, title));
  const line = (attempt) => {
    const cells = ATTEMPT_COLUMNS.map(([, kind], at) => cell(kind, attempt[at]));
    return element("tr", { "data-key": attempt[0] }, ...cells);
  };
  const list = element("table", {}, element("tr", {}, ...heads), ...attempts.map(line));
  return element("div", { class: "scroll" }, list);
}

// A click that ends a selection in a row is not meant to open it.
onClick("open", (name, node) => {
  if (node.matches("button") || getSelection().isCollapsed) openTrial(name);
});
onClick("close", () => byId("trial").close());
byId("trial").onclick = ({ target }) => {
  if (target === byId("trial")) target.close();
};
