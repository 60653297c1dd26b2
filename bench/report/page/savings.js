// What fusion saves, from timed rows of one mode and cache state.

const hasSaving = (row) => isFused(row) && row.speedup > 0;
const hasRival = (row) => isFused(row) && row.rival_speedup > 0;
const caseCell = ([row]) => html("span", { title: row.case }, labelOf(row));

function byCase(rows) {
  const order = ([a], [b]) => a.op.localeCompare(b.op) || a.model.localeCompare(b.model) || a.bytes - b.bytes;
  return groups(rows, (row) => row.case).sort(order);
}

function speedupTable(cases) {
  const leading = (rows) =>
    [html("b", {}, rows[0].op), caseCell(rows), distinct(rows.map((row) => row.rival)).join("; ")];
  return tableByTarget(["op", "case", "against"], cases, leading, ([row]) => [
    html("span", { class: "speedup" }, row.rival_speedup === 1 ? "none" : `${figure(row.rival_speedup)}×`),
    faint(` ${figure(row.rival_us)} → ${figure(row.median_us)} µs`),
    row.warning !== null && targetOf(row).is_gpu &&
      html("span", { class: "unsupported", title: row.warning }, " doubtful"),
  ]);
}

function headline(rows) {
  const cases = byCase(rows.filter(hasRival));
  const leading = cases.filter(([row]) => overview.headline.includes(row.case));
  if (cases.length === 0) return null;
  if (leading.length === 0 || leading.length === cases.length) return speedupTable(cases);
  const all = html("details", {}, html("summary", {}, `All ${cases.length} cases`), speedupTable(cases));
  return [speedupTable(leading), all];
}

function peerView({ mode, cache }) {
  const races = overview.races
    .map(({ peer, fused, speedup }) => ({ peer: file.results[peer], fused: file.results[fused], speedup }))
    .filter(({ peer }) => peer.mode === mode && peer.cache === cache);
  if (races.length === 0) return null;
  const winner = (speedup) => (speedup === 1 ? faint("neither")
    : speedup > 1 ? `fused, ${figure(speedup)}×` : html("b", {}, `peer, ${figure(1 / speedup)}×`));
  const line = ({ peer, fused, speedup }) => [
    html("b", {}, peer.op), caseCell([peer]), targetOf(peer).label,
    [peer.variant, faint(` ${peer.version ?? ""}`),
     peer.preparation !== null && html("div", { class: "faint" }, `untimed: ${peer.preparation}`)],
    precisionOf(peer), peer.nmse === null ? "" : Math.sqrt(peer.nmse).toExponential(1),
    figure(peer.median_us), figure(fused.median_us), winner(speedup),
  ];
  const titles = ["op", "case", "backend", "peer", "class met", "RMS error", "µs", "fused, µs", "faster"];
  return table(titles, races.map(line), [5, 6, 7]);
}

function timeBar(name, row, scale, fill) {
  const [low, high] = [row.ci_low_us ?? row.median_us, row.ci_high_us ?? row.median_us];
  const span = `left:${100 * low / scale}%;width:${100 * (high - low) / scale}%`;
  return [
    html("span", {}, name),
    track(bar(row.median_us / scale, fill), html("div", { class: "whisker", style: span })),
    html("span", { title: `${figure(low)} to ${figure(high)} µs` }, `${figure(row.median_us)} µs`,
         row.launches !== null && faint(` · ${counted(row.launches, "launch", "launches")}`)),
  ];
}

/** A CPU's times would flatten a GPU's bars, so each kind has its own scale. */
function scaleFor(own, all) {
  const peers = all.filter((row) => targetOf(row).is_gpu === targetOf(own[0]).is_gpu);
  return largest(peers.map((row) => row.ci_high_us ?? row.median_us));
}

function variantBars(rows) {
  return tableByTarget(["case"], byCase(rows), (own) => [caseCell(own)], (own, all) =>
    html("div", { class: "bars" },
         own.map((row) => timeBar(row.variant, row, scaleFor(own, all), colourOfVariant(row.variant)))));
}

function savingSplit(rows) {
  const cases = byCase(rows.filter((row) => hasSaving(row) && row.saved_us !== null));
  if (cases.length === 0) return null;
  const parts = [["fused time", colour(0)], ["launches saved", colour(3)], ["latency and traffic saved", colour(5)]];
  const cell = ([row]) => {
    if (row.saved_us === 0) return faint("none: the difference is inside the noise");
    const launches = row.launch_saved_us ?? 0;
    const saved = Math.max(row.saved_us, 0);
    const drawnLaunches = Math.min(Math.max(launches, 0), saved);
    const times = [row.median_us, drawnLaunches, saved - drawnLaunches];
    return [
      track(times.map((time, index) => bar(time / (row.median_us + saved), parts[index][1]))),
      `${figure(row.saved_us)} µs saved`,
      faint(`: launches ${figure(launches)}, latency and traffic ${figure(row.saved_us - launches)}`),
    ];
  };
  return [legend(parts), tableByTarget(["case"], cases, (own) => [caseCell(own)], cell)];
}

/** A heading and a table for each model, so that each has only the targets that ran it. */
const byModel = (rows, contentOf) =>
  groups(rows, (row) => row.model).map((own) => [html("h3", { class: "model" }, own[0].model), contentOf(own)]);

function tokenView(rows) {
  if (rows.length === 0) return null;
  const levels = distinct(rows.map((row) => row.level));
  const about = (row) => html("div", { class: "faint", title: row.calls }, row.note ?? row.calls);
  const outcome = (row) => row.saved_us !== 0 && html("span", { class: "faint", style: "grid-column:2/4" },
    `saves ${figure(row.saved_us)} µs`,
    row.projected_tokens_per_s !== null && `; projected ${figure(row.projected_tokens_per_s)} tokens/s`);
  const bars = (own, all) => html("div", { class: "bars" }, own.map((row) =>
    [timeBar(row.level_label, row, scaleFor(own, all), colour(levels.indexOf(row.level))), outcome(row)]));
  // The host_ levels answer another question than the fusion levels, on another scale.
  const lines = (own) => groups(own, (row) => [row.mode, row.level.startsWith("host_")]);
  return byModel(rows, (own) => [about(own[0]), tableByTarget(["mode"], lines(own), ([row]) => [row.mode], bars)]);
}

function shareView(tokens) {
  const rows = tokens.flatMap(({ model, backend, device, ops, baseline_label }) =>
    ops.map((op) => ({ model, backend, device, baseline_label, ...op })));
  if (rows.length === 0) return null;
  const percent = (share) => `${(100 * share).toFixed(0)}%`;
  const line = (label, share, us, fill) => [
    faint(label), track(bar(Math.max(share, 0), fill)), html("span", {}, percent(share), faint(` · ${figure(us)} µs`)),
  ];
  const leading = ([row]) => [[html("b", {}, row.op), faint(`\u00a0×\u00a0${row.calls}`)]];
  // ggml has no fused line, so nothing to save.
  const bars = ([row]) => html("div", { class: "bars" },
    line(row.baseline_label, row.time_share, row.upstream_us, colour(1)),
    row.backend !== "ggml" && line("saving", row.saving_share, row.saved_us, colour(2)));
  return byModel(rows, (own) => tableByTarget(["op"], groups(own, (row) => row.op), leading, bars));
}
