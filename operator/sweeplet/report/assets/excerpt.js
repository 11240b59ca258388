// A log excerpt, which starts out scrolled to its error.

function excerpt([before, error, after]) {
  const line = error && element("mark", {}, error);
  return element("pre", { class: "log", tabindex: 0 }, before, line, after);
}

const scrolledOnce = new WeakSet();

function scrollToErrors() {
  for (const log of document.querySelectorAll("[open] .log")) {
    if (scrolledOnce.has(log)) continue;
    scrolledOnce.add(log);
    const error = log.querySelector("mark");
    log.scrollTop = error ? error.offsetTop - 0.6 * log.clientHeight : log.scrollHeight;
  }
}

document.addEventListener("toggle", scrollToErrors, { capture: true });
