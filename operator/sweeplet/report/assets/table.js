// The table of trials. Only one page of it is ever in the document.
// A row is a cell for each column, starting with number and phase, and then its attempts.

const PAGE_SIZE = 25;
const collator = new Intl.Collator("en", { numeric: true });
const table = { report: null, matching: [], sort: null, page: 0 };

// Columns may come and go under a live page, so the sort does not go by position.
const columnKey = ({ title, exact }) => `${exact ? "parameter" : "column"} ${title}`;

function showTable(report = table.report, matching = table.matching) {
  const { columns, rows, sortBy } = report.table;
  const sorted = columns.findIndex((column) => columnKey(column) === table.sort?.key);
  const [index, descending] = sorted < 0 ? [sortBy, false] : [sorted, table.sort.descending];
  const sign = descending ? -1 : 1;
  matching.sort((a, b) => compare(a[index], b[index], sign) || a[0] - b[0]);
  const isUpdate = report !== table.report;
  Object.assign(table, { report, matching });
  byId("trials").hidden = !rows.length;
  const order = descending ? "descending" : "ascending";
  const heads = columns.map((column, at) => header(column, at === index && order));
  patch(byId("trials").querySelector("thead"), element("tr", {}, ...heads));
  showPage(isUpdate);
}

function header(column, order) {
  const descending = order ? order === "ascending" : column.descending;
  const key = columnKey(column);
  const button = element("button", { "data-sort": key, "data-descending": descending }, column.title);
  const attributes = { class: column.kind, scope: "col", "data-key": key, "aria-sort": order };
  return element("th", attributes, button);
}

// Empty cells come last in both directions.
function compare(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a !== typeof b) return typeof a === "number" ? -sign : sign;
  return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
}

function showPage(isUpdate) {
  const total = table.matching.length;
  const lastPage = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1);
  table.page = Math.min(table.page, lastPage);
  const start = table.page * PAGE_SIZE;
  const end = Math.min(start + PAGE_SIZE, total);
  const body = byId("trials").querySelector("tbody");
  // New results do not push a row off the page while the reader is using it.
  const held = isUpdate ? [...body.rows].filter(isHeld).map((row) => row.dataset.key) : [];
  const isOnPage = (row, at) =>
    (at >= start && at < end) || held.includes(trialName(table.report, row[0]));
  patch(body, ...table.matching.filter(isOnPage).map(tableRow));
  const range = `${count(start + 1)} to ${count(end)} of ${count(total)}`;
  patch(byId("range"), total ? range : "No trial matches.");
  byId("first").disabled = byId("previous").disabled = table.page === 0;
  byId("last").disabled = byId("next").disabled = table.page === lastPage;
}

function tableRow(row) {
  const name = trialName(table.report, row[0]);
  const cells = table.report.table.columns.map((column, at) =>
    at ? cell(column.kind, row[at], exactText(column, row[at])) : trialCell(name, row[0]),
  );
  return element("tr", { "data-key": name, "data-open": name }, ...cells);
}

function trialCell(name, number) {
  const button = element("button", { "data-open": name, title: name }, `${number}`);
  return element("td", {}, element("label", {}, choiceBox(name)), button);
}

function turnTo(page) {
  table.page = page;
  showPage(false);
}

onClick("sort", (key, button) => {
  Object.assign(table, { sort: { key, descending: "descending" in button.dataset }, page: 0 });
  showTable();
});
byId("first").onclick = () => turnTo(0);
byId("previous").onclick = () => turnTo(table.page - 1);
byId("next").onclick = () => turnTo(table.page + 1);
byId("last").onclick = () => turnTo(Infinity);
