// A table with a column for each of the trials or Experiments that are compared.

// From each side's pairs of name and text, a row for each name.
function alignFacts(sides) {
  const maps = sides.map((pairs) => new Map(pairs));
  const names = new Set(sides.flat().map(([name]) => name));
  return [...names].map((name) => [name, maps.map((map) => map.get(name) ?? null)]);
}

const breakAtDots = (path) => path.split(/(?<=\.)/).flatMap((part) => [part, element("wbr", {})]);

function sideBySide(heads, differences, facts) {
  const line = (kind) => ([name, values]) =>
    element(
      "tr",
      { class: kind, "data-key": `${kind} ${name}` },
      element("th", { scope: "row" }, ...breakAtDots(name)),
      ...values.map((value) => element("td", {}, value ?? "–")),
    );
  const head = element("thead", {}, element("tr", {}, element("td", {}), ...heads));
  const body = element("tbody", {}, ...facts.map(line("fact")), ...differences.map(line("differs")));
  const list = element("table", { class: "sides", style: `--sides: ${heads.length}` }, head, body);
  return element("div", { class: "scroll" }, list);
}

function sideHead(name, place, ...children) {
  const key = element("span", { class: "key", style: `--tone: ${SERIES_COLOURS[place]}` });
  return element("th", { scope: "col", "data-key": name }, key, ...children);
}
