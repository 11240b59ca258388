// Failures by cause. The largest group starts open; after that the reader decides.

function showFailures({ note, restore, groups }) {
  const card = byId("failures");
  const isNew = card.hidden;
  card.hidden = !groups.length;
  const details = groups.map((group, index) => failureGroup(group, restore, isNew && index === 0));
  patch(card, element("h2", {}, "Failures"), quiet(note), ...details);
  scrollToErrors();
}

function failureGroup({ cause, reason, message, count, trials, source, log, advice, retry }, restore, open) {
  const command = (text) => element("pre", { class: "command" }, text);
  return element(
    "details",
    { "data-key": cause, open },
    element("summary", {}, pill(reason), element("b", {}, count), element("code", {}, message)),
    quiet(source),
    log && excerpt(log),
    advice && element("p", { class: "warning" }, `${advice}.`),
    restore && quiet("This page is from an archive. Unless the Experiment still exists, first restore it:"),
    restore && command(restore),
    quiet(`To retry ${trials}:`),
    command(retry),
  );
}
