// Draws the embedded state and, when the page is served, keeps asking for a newer one.

const POLL_MILLISECONDS = 2000;
const PATIENCE_MILLISECONDS = 120000;

let state = JSON.parse(byId("state").textContent);

function showView() {
  const report = currentReport();
  document.title = `${state.view.reports.map(({ summary }) => summary.name).join(", ")} · Sweeplet`;
  keepingPlace(() => {
    showExperiments(state.view);
    showComparison();
    showSummary(report.summary);
    showFailures(report.failures);
    showMatching(report);
  });
  refreshTrial();
}

// What the reader has come for goes first. It is decided once, so that a live page never jumps.
function arrangeSections() {
  const { summary, failures } = currentReport();
  if (state.view.contrast) document.querySelector("main").prepend(byId("together"));
  if (summary.best.value === "None" && failures.groups.length) byId("finder").before(byId("failures"));
}

function showFreshness(problem) {
  const time = `${state.asOf.slice(0, 19).replace("T", " ")} UTC`;
  const deleted = state.view.reports.filter(({ summary }) => summary.phase === "Deleted");
  const isLive = state.live && !problem && deleted.length < state.view.reports.length;
  patch(byId("as-of"), isLive ? `Live · ${time}` : `Sweeplet report · ${time}`);
  byId("as-of").classList.toggle("live", isLive);
  // The banner is seen wherever the reader has scrolled to.
  const text = problem
    ? `Not updated since ${time}, still trying. ${problem}`
    : deleted.map(({ summary }) => `${summary.name} was deleted.`).join(" ");
  byId("problem").hidden = !text;
  patch(byId("problem"), text);
}

async function poll() {
  let fresh;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
    fresh = await (await fetch(`state?have=${state.version}`, { signal })).json();
  } catch {
    return showFreshness("No answer from sweeplet report --serve. Is it still running?");
  }
  // The trials of a new Experiment have the old one's names, but are not those that were chosen.
  if (fresh.view?.reports.some(({ uid }, at) => uid !== state.view.reports[at].uid)) {
    readersChoice = null;
    byId("trial").close();
  }
  state = { ...fresh, live: true, view: fresh.view ?? state.view };
  showFreshness(fresh.problem);
  if (fresh.view) showView();
  await drawing;
}

async function run() {
  showFreshness(state.problem);
  arrangeSections();
  showView();
  await drawing;
  document.body.dataset.ready = "";
  while (state.live) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) await poll().catch(console.error);
  }
}

matchMedia("(prefers-color-scheme: dark)").onchange = showView;
run();
