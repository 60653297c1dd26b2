// The kernels that work along the last axis, or move whole rows.
#include <fmt/format.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = ScalarSpec::Kind;

void require_usable_eps(const Step& step) {
  if (step.scalars.real("eps", 0) < 0) throw UsageError("eps must not be negative");
}

KernelSpec along_rows(std::string does, std::vector<ScalarSpec> scalars = {},
                      bool (*is_built_in)(const Step&) = never) {
  return {.does = std::move(does),
          .inputs = {{"src", "...,E", Types::floats}},
          .outputs = {{"dst", "...,E", Types::floats}},
          .scalars = std::move(scalars),
          .check = require_usable_eps,
          .is_built_in = is_built_in};
}

/// The built-in kernel gives each row a block, which many short rows would waste.
bool suits_block_norm(const Step& step) {
  constexpr int64_t kLongRow = 512, kManyRows = 1024;
  const View& src = step["src"];
  return src.type == DType::f32 && src.rank() <= 3 &&
         (step.has("weight") || src.columns() >= kLongRow || src.rows() <= kManyRows);
}

KernelSpec rms_norm() {
  KernelSpec spec = along_rows("src / √(mean(src²) + eps), times weight", {{"eps"}}, suits_block_norm);
  spec.inputs.push_back({"weight", "H,E", Types::f32, kOptional});
  spec.check = [](const Step& step) {
    require_usable_eps(step);
    if (step.has("weight") && step["weight"].rows() != step["src"].with_rank(2).shape.end()[-2])
      throw UsageError("rms_norm's weight must have the shape of the last two axes; use mul to repeat it");
  };
  return spec;
}

/// Each of `part`'s sizes but its last `rest` must divide the one of `whole` that it lies under.
void require_batches_fit(const Step& step, const char* part, int rest, const char* whole, int whole_rest) {
  const Dims& small = step[part].shape;
  const Dims large = step[whole].with_rank(kMaxRank + whole_rest).shape;
  const auto divides = [](int64_t size, int64_t of) { return of % size == 0; };
  if (std::equal(small.rbegin() + rest, small.rend(), large.rbegin() + whole_rest, divides)) return;
  throw UsageError(fmt::format("the leading axes of {} ({}) do not fit those of {} ({})", part, format_dims(small),
                               whole, format_dims(step[whole].shape)));
}

void check_gather(const Step& step) {
  if (step["table"].rank() < 2 || step["table"].columns() != step["dst"].columns())
    throw UsageError("the table's shape must be [..., rows, columns]");
  require_batches_fit(step, "table", 2, "index", 1);
}

void check_scatter(const Step& step) {
  if (step["index"].columns() != step["src"].with_rank(2).shape.end()[-2]) {
    throw UsageError(fmt::format("the index has the shape {}, but must have an entry for each row of {}",
                                 format_dims(step["index"].shape), format_dims(step["src"].shape)));
  }
  if ((step["src"].type == DType::i32) != (step["dst"].type == DType::i32))
    throw UsageError("the rows and their destination must both be floats, or both i32");
  require_batches_fit(step, "index", 1, "src", 2);
}

void require_k_of_row(const Step& step, const char* picks, const char* score) {
  if (step[picks].columns() <= step[score].columns()) return;
  throw UsageError(fmt::format("k is {}, but a row has only {} scores", step[picks].columns(), step[score].columns()));
}

const Registration<KernelSpec> kKernels = {
    {"rms_norm", rms_norm()},
    {"norm", along_rows("(src − mean) / √(variance + eps)", {{"eps"}})},
    {"l2_norm", along_rows("src / max(‖src‖, eps)", {{"eps"}})},
    {"soft_max", along_rows("exp(src) / Σ exp(src)")},
    {"cumsum", along_rows("the running sum", {},
                          [](const Step& step) { return step["src"].rank() == 1 && step["src"].type == DType::f32; })},
    {"sum_rows",
     {.does = "each row's sum",
      .inputs = {{"src", "...,E", Types::floats}},
      .outputs = {{"dst", "...,1", Types::floats}},
      .is_built_in = never}},
    {"argsort",
     {.does =
          "where the first k in that order lie; only those in among are ranked. With any_order, they may be shuffled",
      .inputs = {{"src", "...,E", Types::floats}, {"among", "...,k", Types::i32, kOptional}},
      .outputs = {{"dst", "...,k", Types::i32}},
      .scalars = {{"order", Kind::word, "asc", {"asc", "desc"}}, {"any_order", Kind::whole, 0}},
      .check = [](const Step& step) { require_k_of_row(step, "dst", "src"); },
      .is_built_in = never}},
    {"top_k",
     {.does = "where the k largest lie, in any order",
      .inputs = {{"score", "S,H,T,Q"}},
      .outputs = {{"picks", "S,H,T,k", Types::i32}},
      .check = [](const Step& step) { require_k_of_row(step, "picks", "score"); }}},
    {"gather_rows",
     {.does = "dst[..., j, :] = table[..., index[..., j], :]",
      .inputs = {{"table", "*", Types::any}, {"index", "...", Types::i32}},
      .outputs = {{"dst", "*", Types::any}},
      .is_call = false,
      .check = check_gather,
      .is_built_in = never}},
    {"scatter_rows",
     {.does = "dst[..., index[..., j], :] = src[..., j, :]; the rest of dst stays",
      .inputs = {{"src", "...,n,E", Types::any}, {"index", "*", Types::i32}},
      .outputs = {{"dst", "...,R,E", Types::any}},
      .is_call = false,
      .check = check_scatter,
      .is_built_in = never}},
    {"get_rows",
     {.does = "dst[s,h,t, j·width + w] = src[s,h,t, index[s,h,t,j]·width + w], for 4-byte elements",
      .inputs = {{"src", "S,H,T,Q", Types::any}, {"index", "S,H,T,k", Types::i32}},
      .outputs = {{"dst", "S,H,T,n", Types::any}},
      .scalars = {{"width", Kind::whole}}}},
    {"set_rows",
     {.does = "dst[s,h,t, index[s,h,t,j]] = src[s,h,t,j]; the rest of dst stays",
      .inputs = {{"src", "S,H,T,k", Types::any}, {"index", "S,H,T,k", Types::i32}},
      .outputs = {{"dst", "S,H,T,L", Types::any}}}},
    {"ssm_conv",
     {.does = "dst[..., t, c] = Σ src[..., c, t + k]·weight[c, k], where T = L − K + 1",
      .inputs = {{"src", "...,C,L"}, {"weight", "C,K"}},
      .outputs = {{"dst", "...,T,C"}},
      .is_built_in = never}},
};

}  // namespace
}  // namespace fusebench
