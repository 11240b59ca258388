// Reads a search, such as `adam lr<1e-3 batch_size=32`, into a test for the table's rows.
// Every term must hold, but terms that each name a value of the same column are alternatives.

const TERM = /(?:([^\s"<>=!]+|"[^"]*")\s*(<=|>=|!=|==|=|<|>)\s*)?(?:"([^"]*)"?|(\S+))/g;
const ORDERS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

// Returns the test, and a hint for each term that may be a mistake.
function parseQuery(text, report) {
  const terms = [...text.matchAll(TERM)].map(([whole, name, operator, quoted, plain]) => {
    const value = quoted ?? plain;
    if (!name) return wordTerm(value, report);
    const at = findColumn(name.replaceAll('"', ""), report.table.columns);
    if (at >= 0) return columnTerm(at, operator, value, report);
    return { ...wordTerm(whole, report), hint: `No column is named ${name}.` };
  });
  const groups = [...Map.groupBy(terms, (term) => term.at ?? term).values()];
  return {
    test: (row) => groups.every((group) => group.some((term) => term.test(row))),
    hints: terms.flatMap((term) => term.hint ?? []),
  };
}

const toNumber = (text) => (text.trim() ? Number(text) : NaN);

// A parameter named `seed` or `Time` comes before the table's own column.
function findColumn(name, columns) {
  const tests = [
    ({ title, exact }) => exact && title === name,
    ({ title }) => title === name,
    ({ title }) => title.toLowerCase() === name.toLowerCase(),
  ];
  return tests.map((test) => columns.findIndex(test)).find((at) => at >= 0) ?? -1;
}

function columnTerm(at, operator, value, report) {
  const column = report.table.columns[at];
  if (operator in ORDERS) {
    const limit = toNumber(value);
    const test = (row) => typeof row[at] === "number" && ORDERS[operator](row[at], limit);
    return { test, hint: Number.isNaN(limit) ? `${value} is not a number.` : null };
  }
  const equals = column.kind === "message" ? mentions(value) : equalTo(value, column, report);
  if (operator === "!=") return { test: (row) => !equals(row[at]) };
  return { at, test: (row) => equals(row[at]) };
}

// A number also equals what the table shows for it. Case counts only if that tells Choices apart.
function equalTo(value, column, report) {
  const [number, lower] = [toNumber(value), value.toLowerCase()];
  const isExact = Object.values(column.exact ?? {}).includes(value);
  return (cell) => {
    if (cell === null) return false;
    if (column.kind === "trial") return cell === number || trialName(report, cell) === lower;
    if (typeof cell === "number") return cell === number || cellText(column.kind, cell) === value;
    const exact = exactText(column, cell);
    return isExact ? exact === value : cell === value || exact.toLowerCase() === lower;
  };
}

// Whole words only, so that `adam` is not found in `adamw`.
function mentions(words) {
  const escaped = words.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}_])${escaped}(?![\\p{L}\\p{N}_])`, "iu");
  return (text) => text !== null && pattern.test(text);
}

// A trial's name or number, a phase or a Choice's value. Failing that, a word of a message or a node.
function wordTerm(word, report) {
  const { columns, rows } = report.table;
  const terms = columns
    .flatMap(({ kind, exact }, at) => (at < 2 || (exact && kind === "text") ? [at] : []))
    .map((at) => columnTerm(at, "=", word, report))
    .filter((term) => rows.some(term.test));
  if (terms.length) return { at: terms[0].at, test: (row) => terms.some(({ test }) => test(row)) };
  const isIn = mentions(word);
  const hasRunThere = ([, , outcome, node]) => isIn(outcome) || isIn(node);
  return { test: (row) => isIn(row.at(-2)) || row.at(-1).some(hasRunThere) };
}
