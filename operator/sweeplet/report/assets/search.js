// The search bar, which narrows down both the table and the plots.

const SEARCH_HINT = "Write values, trial names, name=value or name<number.";

function showMatching(report) {
  const { rows } = report.table;
  const [text, phase] = [byId("search").value.trim(), byId("phase").value];
  const { test, hints } = parseQuery(text, report);
  const matching = rows.filter((row) => (!phase || row[1] === phase) && test(row));
  const numbers = text || phase ? new Set(matching.map((row) => row[0])) : null;
  const found = matching.length
    ? `${count(matching.length)} of ${count(rows.length)} trials match.`
    : `No trial matches. ${hints.join(" ") || SEARCH_HINT}`;
  byId("finder").hidden = !rows.length && !numbers;
  patch(byId("found"), numbers && found);
  showTable(report, matching);
  showPanels(byId("panels"), report.panels.map((panel) => highlight(panel, numbers)));
}

byId("search").oninput = byId("phase").onchange = () => {
  table.page = 0;
  keepingPlace(() => showMatching(currentReport()));
};
