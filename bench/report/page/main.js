// The controls, and which rows each section gets.

/** A section with nothing to show is hidden. */
function show(id, content) {
  const section = document.getElementById(id);
  section.hidden = content === null;
  section.lastElementChild.replaceWith(html("div", {}, content));
}

function notices() {
  const notice = (...children) => html("div", { class: "notice" }, children);
  const failures = verdicts(file.results).filter(hasFailed).length;
  const others = distinct(file.results.filter((row) => isTimed(row) && !targetOf(row).is_gpu).map((row) => row.device));
  return [
    failures > 0 && notice(html("a", { class: "fail", href: "#support" }, `${counted(failures, "check")} failed.`)),
    file.context.interrupted && notice("A run was interrupted, so rows are missing."),
    others.length > 0 && notice(`Times on ${others.join(" and ")} say nothing about a GPU.`),
    overview.conflicts.length > 0 && notice(html("details", {},
      html("summary", {}, `${counted(overview.conflicts.length, "conflict")} between the files`),
      html("ul", {}, overview.conflicts.map((conflict) => html("li", {}, conflict))))),
  ];
}

const chosen = { mode: overview.mode, cache: overview.cache, op: null, model: null };

/** Adds the control for one field, and returns the rows that it lets through. */
function narrow(rows, field, fallback) {
  const values = distinct(rows.map((row) => row[field]));
  if (values.length === 0) return rows;
  if (!values.includes(chosen[field])) chosen[field] = values.includes(fallback) ? fallback : values[0];
  const select = html("select", { id: `choose-${field}` }, values.map((value) => html("option", {}, value)));
  select.selectedIndex = values.indexOf(chosen[field]);
  select.addEventListener("change", () => {
    chosen[field] = values[select.selectedIndex];
    drawTimes();
    document.getElementById(select.id).focus({ preventScroll: true });
  });
  document.getElementById("controls").append(html("label", {}, `${field} `, select));
  return rows.filter((row) => row[field] === chosen[field]);
}

function drawTimes() {
  document.getElementById("controls").replaceChildren();
  const rows = narrow(narrow(file.results.filter(isTimed), "mode"), "cache");
  const ofOp = narrow(rows, "op");
  const ofModel = narrow(ofOp, "model", ofOp.find((row) => overview.headline.includes(row.case))?.model);
  show("headline", headline(rows));
  show("peers", peerView(chosen));
  show("variants", ofModel.length ? [html("h3", {}, chosen.op), variantBars(ofModel)] : null);
  show("split", savingSplit(ofModel));
  show("scaling", scaling(ofOp));
}

document.getElementById("devices").append(overview.targets.map((t) => `${t.backend}: ${t.device}`).join(" · "));
filled(document.getElementById("notices"), {}, notices());
drawTimes();
show("support", supportMatrix(file.results));
const tokens = file.model_view.map((row, index) => ({ ...row, ...overview.tokens[index] }));
show("tokens", tokenView(tokens));
show("shares", shareView(tokens));
show("rows", rowTable(file.results));
show("sources", table(["run", "commit", "date", "backend", "device", "driver"], overview.sources));
