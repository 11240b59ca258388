// Several Experiments side by side, and the tabs that choose whose report is shown below them.

let tab = 0;

const currentReport = () => state.view.reports[tab];

function showExperiments({ reports, contrast }) {
  byId("experiments").hidden = byId("tabs").hidden = !contrast;
  if (!contrast) return;
  const summaries = reports.map(({ summary }) => summary);
  const { differences, winners, panel } = contrast;
  const result = ({ title, value, basis }, place) => [
    [title, winners.includes(place) ? element("b", { class: "winner" }, value) : value],
    ["Best trial", basis],
  ];
  const facts = summaries.map(({ phase, method, best, trials, facts }, place) => [
    ["Phase", pill(phase)],
    ...(best.value === "None" ? [] : result(best, place)),
    ["Trials ended", count(trials.ended) + (trials.planned ? ` of ${count(trials.planned)}` : "")],
    ["Failed", count(Object.fromEntries(trials.phases).Failed ?? 0)],
    ...facts.map(({ title, value }) => [title, value]),
    ["Search", method],
  ]);
  const mark = (place) => (winners.includes(place) ? pill(winners[1] ? "Tied" : "Winner") : null);
  const heads = summaries.map(({ name }, place) => sideHead(name, place, `${name} `, mark(place)));
  patch(
    byId("experiments"),
    element("h2", {}, "Experiments side by side"),
    quiet(differences.length ? "Shaded rows are where the specs differ." : "The specs are the same."),
    sideBySide(heads, differences, alignFacts(facts)),
  );
  showPanels(byId("experiments-plot"), [panel]);
  const button = ({ name }, place) =>
    element("button", { "data-tab": place, "aria-pressed": `${place === tab}` }, name);
  patch(byId("tabs"), quiet("The whole report of"), ...summaries.map(button));
}

onClick("tab", (place) => {
  [tab, table.page] = [Number(place), 0];
  showView();
});
