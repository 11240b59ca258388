// Failures by cause. The largest group starts open; after that the reader decides.

function showFailures({ note, groups }) {
  const card = byId("failures");
  const isNew = card.hidden;
  card.hidden = !groups.length;
  const details = groups.map((group, index) => failureGroup(group, isNew && index === 0));
  patch(card, element("h2", {}, "Failures"), quiet(note), ...details);
  scrollToErrors();
}

function failureGroup({ cause, reason, message, count, trials, source, log, retry }, open) {
  return element(
    "details",
    { "data-key": cause, open },
    element("summary", {}, pill(reason), element("b", {}, count), element("code", {}, message)),
    quiet(source),
    log && excerpt(log),
    quiet(`To retry ${trials}:`),
    element("pre", { class: "command" }, retry),
  );
}
