#include "cases/ops/mask_chains.hpp"

#include <atomic>
#include <cmath>

#include "cases/ops/top_k_mask.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

constexpr double kMinusInfinity = -HUGE_VAL;

/// The QSA chain carries cell numbers in f32.
constexpr int64_t kExactIntegers = 1 << 24;

template <class Predicate>
void require_all(const Problem& problem, const char* name, const Predicate& holds, const char* reason) {
  const auto found = problem.inputs().find(name);
  if (found == problem.inputs().end()) return;
  std::atomic<bool> all_hold = true;
  parallel_for(found->second.elements(), 1, [&](int64_t index) {
    if (!holds(found->second.value(index))) all_hold = false;
  });
  if (!all_hold) throw OutsideDomain(reason);
}

void require_picks_in_range(const Problem& problem) {
  const auto choices = static_cast<double>(choices_of(problem.params()));
  require_all(
      problem, "picks", [&](double pick) { return pick >= 0 && pick < choices; },
      "the chain needs every pick in range");
}

Dims with_columns(Dims shape, int64_t columns) {
  shape.back() = columns;
  return shape;
}

View filled(Chain& chain, Dims shape, DType type, double value) {
  return chain.map_into(chain.scratch(std::move(shape), type), "fill", {}, {{"value", value}});
}

View repeated(Chain& chain, const View& source, Dims shape) {
  return chain.map_into(chain.scratch(std::move(shape), source.type), "repeat", {source});
}

View gathered(Chain& chain, const View& table, const View& picks, int64_t width) {
  View rows = chain.scratch(with_columns(picks.shape, picks.columns() * width), table.type);
  chain.add({"get_rows", {{"src", table}, {"index", picks}}, {{"dst", rows}}, {{"width", width}}});
  return rows;
}

View joined(Chain& chain, const View& left, const View& right) {
  const View both = chain.scratch(with_columns(left.shape, left.columns() + right.columns()), left.type);
  return chain.map_into(both, "concat", {left, right});
}

View clamped_to_unit(Chain& chain, const View& input) {
  return chain.map("clamp", {input}, {{"low", 0.0}, {"high", 1.0}});
}

void add_dsa_chain(const Step& call, const Problem& problem, Chain& chain) {
  require_picks_in_range(problem);
  // Adding 0 turns −0 into +0, and a GPU may flush an f32 subnormal.
  const auto survives_addition = [](double v) {
    return v == 0 ? !std::signbit(v) : v < HUGE_VAL && std::abs(v) >= 0x1p-126;
  };
  require_all(problem, "mask", survives_addition,
              "the chain adds the mask, so it needs one without +inf, NaN, -0 or f32 subnormals");

  const View& out = call["out"];
  const View canvas = filled(chain, out.shape, out.type, kMinusInfinity);
  const View zeros = filled(chain, call["picks"].shape, out.type, 0);
  chain.add({"set_rows", {{"src", zeros}, {"index", call["picks"]}}, {{"dst", canvas}}});
  chain.map_into(out, "add", {canvas, call["mask"]});
}

void require_qsa_domain(const Step& call, const Problem& problem, int64_t slots) {
  const int64_t cells = call["out"].columns();
  if (cells + slots >= kExactIntegers) throw OutsideDomain("the chain needs fewer than 2^24 cells and slots a row");
  if (call["out"].rows() * (cells + slots) > kMaxElements)
    throw OutsideDomain("the chain's canvas passes the limit on a tensor's size");
  if (!call["blocks"].is_dense()) throw OutsideDomain("the chain needs a dense table of blocks");
  const auto is_cell = [&](double cell) { return cell >= 0 && cell <= static_cast<double>(cells); };
  const char* needs_zeros = "the chain needs an all-zero mask";
  // A causal mask's last row happens to be one, but no model with such a mask builds this chain.
  if (problem.params().text("mask") == "causal") throw OutsideDomain(needs_zeros);
  require_all(
      problem, "mask", [](double v) { return v == 0 && !std::signbit(v); }, needs_zeros);
  require_picks_in_range(problem);
  require_all(
      problem, "score", [](double v) { return v >= 0 || v == kMinusInfinity; },
      "the chain needs scores that are >= 0 or -inf");
  require_all(problem, "blocks", is_cell, "the chain needs the cells of blocks in [0, n_kv]");
  require_all(problem, "extra", is_cell, "the chain needs extra cells in [0, n_kv]");
}

/// set_rows cannot skip a slot, so each dead one is sent to a spare column of its own, which is then cropped.
void add_qsa_chain(const Step& call, const Problem& problem, Chain& chain) {
  const View& out = call["out"];
  const View& picks = call["picks"];
  const int64_t cells = out.columns();
  const int64_t block = call["blocks"].columns();
  const int64_t slots = picks.columns() * block + call["extra"].columns();
  require_qsa_domain(call, problem, slots);

  View table = call["blocks"].reshaped({call["blocks"].elements()});
  for (int axis = 2; axis >= 0; --axis) table = table.broadcast(0, out.shape[axis]);
  const View slot_cells = joined(chain, gathered(chain, table, picks, block), call["extra"]);

  const View canvas =
      repeated(chain, filled(chain, {cells + slots}, out.type, kMinusInfinity), with_columns(out.shape, cells + slots));
  const View zeros = repeated(chain, filled(chain, {slots}, out.type, 0), slot_cells.shape);

  const View live_picks = clamped_to_unit(chain, chain.scale(gathered(chain, call["score"], picks, 1), 1, 1));
  const View live_cells = repeated(chain, live_picks.reshaped({picks.elements(), 1}), {picks.elements(), block});
  const View live_extra = clamped_to_unit(chain, chain.scale(chain.map("cast", {call["extra"]}), -1, cells));
  const View live = joined(chain, live_cells.reshaped(with_columns(picks.shape, picks.columns() * block)), live_extra);

  const View ones = filled(chain, {slots}, DType::f32, 1);
  const View ordinals = chain.scratch({slots});
  chain.add({"cumsum", {{"src", ones}}, {{"dst", ordinals}}});
  const View spare = chain.scale(ordinals, 1, cells - 1);

  const View from_spare = chain.map("sub", {chain.map("cast", {slot_cells}), spare});
  const View targets = chain.map("add", {chain.map("mul", {from_spare, live}), spare});
  const View columns = chain.map_into(chain.scratch(targets.shape, DType::i32), "cast", {targets});

  chain.add({"set_rows", {{"src", zeros}, {"index", columns}}, {{"dst", canvas}}});
  chain.map_into(out, "copy", {canvas.slice(3, 0, cells)});
}

}  // namespace

void add_mask_chain(const Step& call, const Problem& problem, Chain& chain) {
  const int options = call.has("score") + call.has("blocks") + call.has("extra");
  if (options == 0) return add_dsa_chain(call, problem, chain);
  if (options == 3) return add_qsa_chain(call, problem, chain);
  throw OutsideDomain("upstream has a chain for all of score, blocks and extra, or for none");
}

}  // namespace fusebench
