// A plot under a search: the matching trials are drawn from its marks, over a faint rest.

function highlight(panel, numbers) {
  const { figure, marks } = panel;
  if (!numbers || !figure) return panel;
  if (!marks) return { ...panel, note: `${panel.note} The search does not change this plot.` };
  const matching = marks.all.filter(([trial]) => numbers.has(trial));
  const trials = [...new Set(matching.map(([trial]) => trial))];
  const shown = new Set(sampleWithBest(trials, marks.limit));
  const kinds = Map.groupBy(matching.filter(([trial]) => shown.has(trial)), ([, kind]) => kind);
  const traces = marks.traces.flatMap((style, kind) =>
    kinds.has(kind) ? [{ ...style, uid: `match${kind}`, ...joinMarks(kinds.get(kind)) }] : [],
  );
  const faint = { opacity: 0.08, hoverinfo: "skip", hovertemplate: "", showlegend: false };
  const labels = figure.data.filter(({ uid }) => uid === "ticks");
  const rest = figure.data.filter(({ uid }) => uid !== "ticks");
  const data = [...rest.map((trace) => ({ ...trace, ...faint })), ...traces, ...labels];
  const note = [
    panel.note,
    `Highlights ${count(shown.size)} of ${count(numbers.size)} matching trials.`,
    shown.size < trials.length ? "They are a sample." : "",
    trials.length < numbers.size ? `${count(numbers.size - trials.length)} have nothing to plot.` : "",
  ];
  return { ...panel, note: note.join(" "), figure: { ...figure, data } };
}

// The same as sample_with_best in plots/figure.py.
function sampleWithBest(ranked, limit) {
  if (ranked.length <= limit) return ranked;
  const top = Math.floor(limit / 10);
  const stride = (ranked.length - top - 1) / (limit - top - 1);
  const place = (index) => (index < top ? index : top + Math.floor((index - top) * stride));
  return Array.from({ length: limit }, (_, index) => ranked[place(index)]);
}

// Many marks as one trace, with a gap after each.
function joinMarks(marks) {
  return {
    type: "scatter",
    x: marks.flatMap(([, , x, y]) => [...(x ?? y.keys()), null]),
    y: marks.flatMap(([, , , y]) => [...y, null]),
    customdata: marks.flatMap(([trial, , , y]) => [...y.map(() => trial), null]),
  };
}
