// The plots. Their figures come ready-made; this adds the page's colours and keeps the zoom.

const PLOT_HEIGHT = 290;
const SERIES_COLOURS = [
  "#5b8def", "#f0a020", "#0f9d76", "#e5484d", "#9b6ef3", "#22b8cf", "#e86ac0", "#b08d62",
];
const PLOT_CONFIG = {
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
  doubleClick: "autosize",
};

function themed(layout) {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const axis = (own) => ({
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    ticklabelstandoff: 4,
    ...own,
    title: { standoff: 8, font: { size: 12 }, ...own?.title },
  });
  return {
    // While this stays the same, Plotly keeps the reader's zoom and hidden traces.
    uirevision: currentReport().uid,
    colorway: SERIES_COLOURS,
    showlegend: true,
    hovermode: "closest",
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: style.fontFamily, size: 11.5, color: colour("quiet") },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
    hoverlabel: { align: "left", bgcolor: colour("card"), font: { color: colour("ink") } },
    ...layout,
    margin: { l: 10, r: 10, t: 28, b: 10, ...layout.margin },
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
}

const resizer = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const svg = target.querySelector(".main-svg");
    const fits = svg?.clientWidth === target.clientWidth && svg.clientHeight === target.clientHeight;
    if (svg && !fits && target.clientWidth) Plotly.Plots.resize(target);
  }
});

// A card's plot belongs to Plotly, so patch() leaves what is inside it alone.
function panelCard({ key, title, note, size, minWidth = 0, figure }) {
  const height = figure?.layout.height ?? PLOT_HEIGHT;
  const style = `min-width: ${minWidth}px; height: ${height}px`;
  const plot = element("div", { class: "plot", "data-foreign": "" });
  return element(
    "section",
    { id: key, "data-key": key, class: `card panel ${size}`, style: `--plot-width: ${minWidth}px` },
    element("h2", {}, title),
    quiet(note),
    figure && element("div", { class: "scroll" }, element("div", { style }, plot)),
  );
}

const undrawn = new Map();
const drawn = new WeakMap();
let drawing = Promise.resolve();

// The cards take their final size at once. The plots follow one by one, newest data only.
function showPanels(holder, panels) {
  const before = [...holder.querySelectorAll(".js-plotly-plot")];
  patch(holder, ...panels.map(panelCard));
  for (const plot of before.filter((each) => !each.isConnected)) {
    resizer.unobserve(plot);
    Plotly.purge(plot);
  }
  for (const { key, figure } of panels.filter((panel) => panel.figure)) {
    undrawn.set(byId(key).querySelector(".plot"), figure);
  }
  drawing = drawing.then(drawAll).catch(console.error);
}

async function drawAll() {
  for (const [plot, figure] of undrawn) {
    undrawn.delete(plot);
    if (plot.isConnected) await draw(plot, figure);
  }
}

async function draw(plot, figure) {
  const layout = { ...themed(figure.layout), height: undefined, autosize: true };
  const text = JSON.stringify({ data: figure.data, layout });
  // Drawing the same thing again would cost the reader a tooltip.
  if (drawn.get(plot) === text) return;
  const isNew = !drawn.has(plot);
  drawn.set(plot, text);
  // Plotly writes into what it is given, so it gets a copy.
  const copy = JSON.parse(text);
  await Plotly.react(plot, { ...copy, data: copy.data.map(spellValues), config: PLOT_CONFIG });
  if (isNew && plot.isConnected) listenTo(plot);
  await new Promise((resolve) => setTimeout(resolve)); // Let the browser paint, and the reader type.
}

// In a tooltip, %{text} stands for the value. Plotly would spell it in its own way.
function spellValues(trace) {
  if (!trace.hovertemplate?.includes("%{text}")) return trace;
  return { ...trace, text: trace.y.map((value) => cellText("value", value)) };
}

function listenTo(plot) {
  resizer.observe(plot);
  plot.on("plotly_click", ({ points: [{ customdata, data }] }) =>
    openTrial(data.meta?.trial ?? trialName(currentReport(), customdata)),
  );
  // Plotly would take a swipe for a zoom. A tap still reaches it, as a click.
  const options = { capture: true, passive: true };
  plot.addEventListener("touchstart", (event) => event.stopPropagation(), options);
}
