// The data, and what every section builds with. Names come from users, so they only ever become text nodes.

const { overview, file } = JSON.parse(document.getElementById("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child !== null && child !== false) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const distinct = (values) => [...new Set(values)];
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

/** Arrays of the rows that share a key, in the order of their first rows. */
function groups(rows, keyOf) {
  const byKey = new Map();
  for (const row of rows) {
    const key = JSON.stringify(keyOf(row));
    if (!byKey.has(key)) byKey.set(key, []);
    byKey.get(key).push(row);
  }
  return [...byKey.values()];
}

function figure(value) {
  if (value === null) return "";
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.9995 || size === 0 ? 2 : 3);
}

const ranOn = (target) => (row) => row.backend === target.backend && row.device === target.device;
const targetOf = (row) => overview.targets.find((target) => ranOn(target)(row));
const labelOf = (row) => overview.labels[row.case];
const hasFailed = (row) => row.status === "fail" || row.status === "crashed";
const isTimed = (row) => row.status === "pass" && row.median_us > 0;

const colour = (index) => `var(--c${index % 6})`;
const isFused = (row) => (row.role ?? row.variant) === "fused";
const variantNames = distinct(["fused", "unfused", "simple", ...file.results.map((row) => row.variant)]);
const colourOfVariant = (variant) => colour(variantNames.indexOf(variant));

const faint = (...children) => html("span", { class: "faint" }, children);
const bar = (share, fill) => html("div", { class: "bar", style: `width:${100 * share}%;background:${fill}` });
const track = (...children) => html("div", { class: "track" }, children);

function legend(entries) {
  const entry = ([name, fill]) =>
    html("span", {}, html("span", { class: "swatch", style: `background:${fill}` }), name);
  return html("div", { class: "legend" }, entries.map(entry));
}

/** A cell is text or nodes. The columns whose indices are in `numbers` align right. */
function table(titles, rows, numbers = []) {
  const attributes = (index) => ({
    ...(numbers.includes(index) && { class: "number" }),
    ...(typeof titles[index] === "string" && { "data-title": titles[index] }), // a narrow page has no header
  });
  const line = (tag) => (cells) => html("tr", {}, cells.map((cell, index) => html(tag, attributes(index), cell)));
  return html("table", {}, html("thead", {}, line("th")(titles)), html("tbody", {}, rows.map(line("td"))));
}

/** A line for each group of rows, and a column for each target, so that backends stand side by side. */
function tableByTarget(titles, lines, leadingCells, cellOf) {
  const targets = overview.targets.filter((target) => lines.some((rows) => rows.some(ranOn(target))));
  const cells = (rows) => targets.map((target) => {
    const own = rows.filter(ranOn(target));
    return own.length ? cellOf(own, rows) : faint("–");
  });
  return table([...titles, ...targets.map((target) => target.label)],
               lines.map((rows) => [...leadingCells(rows), ...cells(rows)]));
}
