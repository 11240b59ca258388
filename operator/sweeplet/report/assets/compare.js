// Chosen trials side by side: what differs between them, and their curves.

// Until the reader chooses, the command's choice holds. That may follow the best trials.
let readersChoice = null;
let chosenNames = [];

function choiceBox(name) {
  const checked = chosenNames.includes(name);
  const isFull = !checked && chosenNames.length >= SERIES_COLOURS.length;
  return element("input", {
    type: "checkbox",
    "data-choose": name,
    "aria-label": `Compare ${name}`,
    title: isFull && `At most ${SERIES_COLOURS.length} trials can be compared.`,
    checked,
    disabled: isFull,
  });
}

function showComparison() {
  const trials = (readersChoice ?? state.view.chosen).map(findTrial).filter(Boolean);
  chosenNames = trials.map(({ name }) => name);
  byId("comparison").hidden = byId("compare").hidden = !trials.length;
  byId("together").hidden = !trials.length && !state.view.contrast;
  patch(byId("compare"), `Compare ${trials.length}`);
  const parameters = alignFacts(trials.map((trial) => listFacts(trial, true)));
  const differs = ([, texts]) => new Set(texts).size > 1;
  const shared = parameters.filter((row) => !differs(row)).map(([name, [text]]) => [name, text]);
  const clear = element("button", { "data-clear": "" }, "Clear");
  patch(
    byId("comparison"),
    element("div", { class: "toolbar" }, element("h2", {}, "Trials side by side"), clear),
    quiet(trials[1] ? "Shaded rows are the parameters that differ." : "Tick another in the table."),
    sideBySide(trials.map(trialHead), parameters.filter(differs), [
      ["Phase", trials.map(({ row }) => pill(row[1]))],
      ...alignFacts(trials.map((trial) => listFacts(trial, false))),
      ...alignFacts(trials.map(({ row }) => (row.at(-2) ? [["Message", row.at(-2)]] : []))),
    ]),
    shared.length && trials[1] ? quiet("The same in all:") : null,
    chips(shared),
  );
  showPanels(byId("comparison-plot"), curvePanels(trials));
}

function trialHead({ name }, place) {
  const remove = element("button", { "data-choose": name, "aria-label": `Remove ${name}` }, "×");
  return sideHead(name, place, element("button", { "data-open": name }, name), remove);
}

// One plot for each metric, since the trials of different Experiments may not share one.
function curvePanels(trials) {
  const curves = trials.flatMap(({ name, report, row }, place) => {
    const panel = report.panels.find(({ key }) => key === "curves");
    const mark = panel?.marks.all.find(([trial]) => trial === row[0]);
    if (!mark) return [];
    const trace = {
      ...joinMarks([mark]),
      name: row[1] === "Pruned" ? `${name}, pruned` : name,
      uid: `chosen${place}`,
      meta: { trial: name },
      mode: "lines+markers",
      line: { color: SERIES_COLOURS[place], width: 2 },
      marker: { size: 4 },
    };
    return [{ trace, panel }];
  });
  return [...Map.groupBy(curves, ({ panel }) => panel.metric).values()].map((group, index) => {
    const { xaxis, yaxis } = group[0].panel.figure.layout;
    const layout = { xaxis: { title: xaxis.title }, yaxis };
    const figure = { data: group.map(({ trace }) => trace), layout };
    return { key: `chosen-${index}`, title: "Their curves", note: "", size: "half", figure };
  });
}

function choose(names) {
  readersChoice = names;
  showView();
}

onClick("choose", (name) => {
  const others = chosenNames.filter((each) => each !== name);
  choose(others.length < chosenNames.length ? others : [...others, name]);
});
onClick("clear", () => choose([]));
byId("compare").onclick = () => byId("comparison").scrollIntoView();
