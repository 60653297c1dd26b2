// Time against size, a panel for each target.

const PANEL = { width: 560, height: 326, left: 62, right: 28, top: 10, bottom: 48 };

/** Whole decades around `values`, laid from `from` to `to`. */
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(smallest(values)));
  const high = Math.max(Math.ceil(Math.log10(largest(values))), low + 1);
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
    at: (value) => from + (to - from) * (Math.log10(value) - low) / (high - low),
  };
}

function withUnit(value, units) {
  const step = Math.min(Math.max(Math.floor(Math.log10(value) / 3 + 1e-9), 0), units.length - 1);
  return `${Number((value / 1000 ** step).toPrecision(3))} ${units[step]}`;
}
const sizeText = (bytes) => withUnit(bytes, ["B", "kB", "MB", "GB", "TB"]);
const timeText = (us) => withUnit(us, ["µs", "ms", "s"]);

function scalingPanel(target, all) {
  const rows = all.filter(ranOn(target));
  if (rows.length === 0) return null;
  const peers = all.filter((row) => targetOf(row).is_gpu === target.is_gpu);
  const [right, bottom] = [PANEL.width - PANEL.right, PANEL.height - PANEL.bottom];
  const x = logAxis(peers.map((row) => row.bytes), PANEL.left, right);
  const y = logAxis(peers.flatMap((row) => [row.median_us, row.floor_us]).filter((us) => us > 0), bottom, PANEL.top);
  const floors = rows.filter((row) => row.floor_us > 0).sort((a, b) => a.bytes - b.bytes);
  // A short level stroke at each end keeps the floor of a lone case visible.
  const floorPoints = floors.flatMap((row, index) => [index === 0 ? -8 : 0, index === floors.length - 1 ? 8 : 0]
    .map((dx) => `${x.at(row.bytes) + dx},${y.at(row.floor_us)}`));
  const point = (row) =>
    svg("circle",
        { cx: x.at(row.bytes), cy: y.at(row.median_us), r: 4.5, style: `fill:${colourOfVariant(row.variant)}` },
        svg("title", {}, `${labelOf(row)}, ${row.variant}: ${figure(row.median_us)} µs, ${sizeText(row.bytes)}`));
  const chart = svg("svg", { viewBox: `0 0 ${PANEL.width} ${PANEL.height}`, role: "img", "aria-label": target.label },
    x.ticks.map((tick) => [
      svg("line", { x1: x.at(tick), x2: x.at(tick), y1: PANEL.top, y2: bottom }),
      svg("text", { x: x.at(tick), y: bottom + 22, "text-anchor": "middle" }, sizeText(tick)),
    ]),
    y.ticks.map((tick) => [
      svg("line", { x1: PANEL.left, x2: right, y1: y.at(tick), y2: y.at(tick) }),
      svg("text", { x: PANEL.left - 7, y: y.at(tick) + 4, "text-anchor": "end" }, timeText(tick)),
    ]),
    svg("text", { x: (PANEL.left + right) / 2, y: PANEL.height - 5, "text-anchor": "middle" },
        "bytes the op must move"),
    svg("polyline", { points: floorPoints.join(" ") }),
    rows.filter((row) => !isFused(row)).map(point),
    rows.filter(isFused).map(point));
  return html("div", {}, html("h3", {}, target.label), chart);
}

function scaling(timed) {
  const rows = timed.filter((row) => row.bytes > 0);
  if (rows.length === 0) return null;
  const variants = distinct(rows.map((row) => row.variant)).map((variant) => [variant, colourOfVariant(variant)]);
  return [
    legend([...variants, ["floor (dashed)", "var(--faint)"]]),
    html("div", { class: "panels" }, overview.targets.map((target) => scalingPanel(target, rows))),
  ];
}
