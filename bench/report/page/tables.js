// The support matrix, and the table of every row.

const ROWS_AT_FIRST = 50;
const statusCell = (row) => html("span", { class: row.status }, row.status);
const precisionOf = (row) => (row.precision_met ?? row.precision) + (row.known_loss ? `, but for ${row.known_loss}` : "");

/** One row for each case, variant and target: the worst of its modes and cache states. */
function verdicts(rows) {
  return groups(rows, (row) => [row.case, row.variant, row.backend, row.device])
    .map((same) => same.find(hasFailed) ?? same.find((row) => row.status === "pass") ?? same[0]);
}

function supportCell(rows) {
  const passed = rows.filter((row) => row.status === "pass");
  const errors = passed.map((row) => row.max_error_ratio).filter((ratio) => ratio !== null);
  const counts = groups(rows, (row) => row.status)
    .map((same) => [html("span", { class: same[0].status }, `${same.length} ${same[0].status}`), " "]);
  const worst = largest(errors);
  const classes = distinct(passed.map(precisionOf));
  const untested = passed.filter((row) => row.untested_share > 0).length;
  return [
    counts,
    errors.length > 0 && faint(worst === 0 ? "· exact" : `· ${Number((100 * worst).toPrecision(2))}%`),
    classes.some((name) => name !== "f32") && faint(` at ${classes.join("; ")}`),
    untested > 0 && faint(` · in ${counted(untested, "case")} a bound is too wide to test`),
  ];
}

function reasonList(summary, rows, attributes) {
  if (rows.length === 0) return null;
  const line = (row) => [row.op, labelOf(row), row.variant, targetOf(row).label, statusCell(row),
                         [row.reason, row.replay !== null && html("div", {}, html("code", {}, row.replay))]];
  return html("details", attributes, html("summary", {}, `${summary} (${rows.length})`),
              table(["op", "case", "variant", "backend", "status", "reason"], rows.map(line)));
}

function supportMatrix(all) {
  const rows = verdicts(all);
  if (rows.length === 0) return null;
  const lines = groups(rows, (row) => [row.op, row.variant]).sort(([a], [b]) => a.op.localeCompare(b.op));
  return [
    tableByTarget(["op", "variant"], lines, ([row]) => [row.op, row.variant], supportCell),
    reasonList("Failures", rows.filter(hasFailed), { open: "" }),
    reasonList("Refusals", rows.filter((row) => row.status === "unsupported"), {}),
  ];
}

const COLUMNS = [
  { title: "op", value: (row) => row.op },
  { title: "case", value: labelOf, cell: (row) => caseCell([row]) },
  { title: "variant", value: (row) => row.variant },
  { title: "backend", value: (row) => targetOf(row).label },
  { title: "mode", value: (row) => row.mode },
  { title: "cache", value: (row) => row.cache },
  { title: "status", value: (row) => row.status, cell: statusCell },
  { title: "µs", value: (row) => row.median_us, format: figure },
  { title: "floor, µs", value: (row) => row.floor_us, format: figure },
  { title: "speed-up", value: (row) => row.speedup, format: figure },
  { title: "launches", value: (row) => row.launches, format: String },
  { title: "GB/s", value: (row) => row.gb_per_s, format: figure },
  { title: "error ÷ bound", value: (row) => row.max_error_ratio, format: figure },
  { title: "precision", value: (row) => (row.status === "pass" ? precisionOf(row) : null) },
  { title: "what ran", value: (row) => row.kernels },
  { title: "note", value: (row) => row.reason ?? (targetOf(row).is_gpu ? row.warning : null) },
];

function cellIn(column, row) {
  const value = column.value(row);
  if (value === null) return "";
  return column.cell ? column.cell(row) : (column.format ?? String)(value);
}

/** Absent values go last in either direction. */
function sorted(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (column.format ? a - b : collator.compare(a, b));
  });
}

function rowTable(all) {
  const view = { column: null, direction: 1, limit: ROWS_AT_FIRST };
  const filter =
    html("input", { type: "search", placeholder: "Filter: cuda cold n_tokens=512", "aria-label": "Filter" });
  const count = faint();
  const more = html("button", {}, "Show all");
  const titles = COLUMNS.map((column) => html("button", {}, column.title));
  const numbers = COLUMNS.flatMap((column, index) => (column.format ? [index] : []));
  const shown = table(titles, [], numbers);

  // A word must begin a name, or "fused" would find every unfused row.
  const textOf = (row) => [row.case, row.device, ...COLUMNS.filter((c) => !c.format).map((c) => c.value(row) ?? "")];
  const spaced = (text) => ` ${text.toLowerCase().replace(/[\s/,()]+/g, " ")}`;
  const texts = new Map(all.map((row) => [row, spaced(textOf(row).join(" "))]));

  function draw() {
    const words = spaced(filter.value).split(" ").filter(Boolean);
    let rows = all.filter((row) => words.every((word) => texts.get(row).includes(` ${word}`)));
    if (view.column) rows = sorted(rows, view.column, view.direction);
    const lines = rows.slice(0, view.limit).map((row) => COLUMNS.map((column) => cellIn(column, row)));
    shown.tBodies[0].replaceWith(table([], lines, numbers).tBodies[0]);
    count.textContent = `${lines.length} of ${counted(rows.length, "row")}`;
    more.hidden = lines.length === rows.length;
    const order = view.direction > 0 ? "ascending" : "descending";
    titles.forEach((title, index) =>
      title.parentNode.setAttribute("aria-sort", COLUMNS[index] === view.column ? order : "none"));
  }

  titles.forEach((title, index) => title.addEventListener("click", () => {
    view.direction = view.column === COLUMNS[index] ? -view.direction : 1;
    view.column = COLUMNS[index];
    draw();
  }));
  more.addEventListener("click", () => {
    view.limit = Infinity;
    draw();
  });
  filter.addEventListener("input", draw);
  draw();
  return [filter, count, shown, more];
}
