// A cell of the table as text: in short to be read, and exact to be copied or searched.

function cell(kind, value, title = value) {
  const text = cellText(kind, value);
  if (kind === "phase") return element("td", {}, pill(text));
  return element("td", { class: kind, title }, text);
}

function exactText({ kind, exact }, value) {
  if (typeof value === "string" && Object.hasOwn(exact ?? {}, value)) return exact[value];
  if (typeof value !== "number") return cellText(kind, value);
  return kind === "value" ? floatText(value) : cellText(kind, value);
}

const trialName = ({ summary }, number) => `${summary.name}-${number}`;

function cellText(kind, value) {
  if (value === null) return "";
  if (kind === "seconds") return secondsText(value);
  if (typeof value !== "number") return String(value);
  if (kind === "value") return roundedText(value);
  return Number.isSafeInteger(value) ? String(value) : floatText(value);
}

// The two largest units, as in 2h5m: the same as format_elapsed in formatting.py.
function secondsText(seconds) {
  const counts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60];
  const parts = counts.map((count, index) => (count < 1 ? "" : Math.floor(count) + "dhms"[index]));
  const first = parts.findIndex(Boolean);
  return first < 0 ? "0s" : parts.slice(first, first + 2).join("");
}
