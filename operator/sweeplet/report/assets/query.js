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
  const terms = [...text.matchAll(TERM)].map(([whole, name, operator, quoted, plain], _, all) => {
    const value = quoted ?? plain;
    if (!name) return wordTerm(value, report, all.length === 1);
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
  const equals = column.kind === "message" ? mentions(value) : naming(value, at, report);
  if (operator === "!=") return { test: (row) => !equals(row[at]) };
  return { at, test: (row) => equals(row[at]) };
}

// A whole value of the column. Failing that, a part of a Choice's value, as in model=70b.
function naming(value, at, report) {
  const { columns, rows } = report.table;
  const equals = equalTo(value, columns[at], report);
  return rows.some((row) => equals(row[at])) ? equals : partOf(value, columns[at]);
}

// Its ends are those of a word or a number, so that 7b is found in neither 17b nor 1.7b.
function partOf(part, column) {
  const edge = (character, letters, digits) => (/\p{N}/u.test(character) ? digits : letters);
  const before = edge(part.at(0), "(?<!\\p{L})", "(?<!\\p{N}\\.?)");
  const after = edge(part.at(-1), "(?!\\p{L})", "(?!\\.?\\p{N})");
  const pattern = new RegExp(before + escapePattern(part) + after, "iu");
  const values = Object.entries(column.exact ?? {});
  const isWhole = values.some(([, exact]) => exact.toLowerCase() === part.toLowerCase());
  const found = values.filter(([, exact]) => part && !isWhole && pattern.test(exact));
  const labels = new Set(found.map(([label]) => label));
  return (cell) => labels.has(cell);
}

const escapePattern = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

// A number also equals what the table shows for it. Case counts only if that tells Choices apart.
function equalTo(value, column, report) {
  const [number, lower] = [toNumber(value), value.toLowerCase()];
  const isExact = Object.values(column.exact ?? {}).includes(value);
  return (cell) => {
    if (cell === null) return false;
    if (column.kind === "trial") return cell === number || trialName(report, cell) === lower;
    if (typeof cell === "number") {
      const shown = cellText(column.kind, cell);
      return cell === number || Number(shown) === number || shown === value;
    }
    const exact = exactText(column, cell);
    return isExact ? exact === value : cell === value || exact.toLowerCase() === lower;
  };
}

// Whole words only, so that `adam` is not found in `adamw`.
function mentions(words) {
  const pattern = new RegExp(`(?<![\\p{L}\\p{N}_])${escapePattern(words)}(?![\\p{L}\\p{N}_])`, "iu");
  return (text) => text !== null && pattern.test(text);
}

// A phase or a Choice's value, or else a trial's name or number. On its own, a number finds both.
// Failing those, a part of a Choice's value, or a word of a message or a node.
function wordTerm(word, report, isAlone = false) {
  const { columns, rows } = report.table;
  const find = (match) =>
    columns
      .flatMap(({ kind, exact }, at) => (at < 2 || (exact && kind === "text") ? [at] : []))
      .map((at) => [at, match(word, columns[at], report)])
      .map(([at, matches]) => ({ at, test: (row) => matches(row[at]) }))
      .filter(({ test }) => rows.some(test));
  // A word that several columns have is an alternative to no other.
  const anyOf = (terms) => ({
    at: terms.length === 1 ? terms[0].at : undefined,
    test: (row) => terms.some(({ test }) => test(row)),
  });
  const whole = find(equalTo);
  const values = whole.filter(({ at }) => at > 0);
  if (whole.length) return anyOf(values.length && !isAlone ? values : whole);
  const isIn = mentions(word);
  const hasRunThere = ([, , outcome, node]) => isIn(outcome) || isIn(node);
  const isMentioned = (row) => isIn(row.at(-2)) || row.at(-1).some(hasRunThere);
  const part = anyOf(find(partOf));
  return { at: part.at, test: (row) => part.test(row) || isMentioned(row) };
}
