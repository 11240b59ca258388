// The heading and the first row of cards.

function showSummary(summary) {
  const { name, namespace, phase, message, notice, warnings, method, best, trials, facts } = summary;
  const warning = ([reason, text]) =>
    element("p", { class: "warning", "data-key": reason }, element("strong", {}, reason), ` ${text}`);
  patch(
    byId("heading"),
    element("div", { class: "name" }, element("h1", {}, name), pill(phase)),
    quiet(`${method} · namespace ${namespace}`),
    notice ? element("p", { class: "warning", role: "alert" }, notice) : null,
    element("p", {}, phase === "Deleted" ? "" : message),
    ...warnings.map(warning),
  );
  patch(byId("summary"), bestCard(best), trialsCard(trials), ...facts.map(factCard));
}

const figure = (...children) => element("p", { class: "figure" }, ...children);
const summaryCard = (kind, title, ...children) =>
  element("section", { class: `card ${kind}` }, element("h2", {}, title), ...children);

function bestCard({ title, value, detail, parameters, files }) {
  return summaryCard(
    value === "None" ? "best" : "best found",
    title,
    element("div", { class: "result" }, figure(value), quiet(detail)),
    chips(parameters),
    quiet(files),
  );
}

function trialsCard({ ended, planned, phases }) {
  const part = (size, tone) => element("span", { style: `flex: ${size}`, "data-tone": tone });
  const unstarted = planned ? phases.reduce((left, [, size]) => left - size, planned) : 0;
  const key = ([phase, size]) =>
    element(
      "span",
      { class: "key", "data-key": phase, "data-tone": phase },
      `${count(size)} ${phase.toLowerCase()}`,
    );
  return summaryCard(
    "trials",
    "Trials ended",
    figure(count(ended), planned ? element("small", {}, ` of ${count(planned)}`) : null),
    element(
      "div",
      { class: "bar" },
      ...phases.map(([phase, size]) => part(size, phase)),
      unstarted ? part(unstarted, null) : null,
    ),
    quiet(...phases.map(key), unstarted ? key(["Not started", unstarted]) : null),
  );
}

function factCard({ kind = "", title, value, limit, detail }) {
  const outOf = limit ? element("small", {}, ` of ${limit}`) : null;
  return summaryCard(kind, title, figure(value, outOf), quiet(detail));
}
