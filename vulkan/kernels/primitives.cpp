// The small steps of the unfused chains, and the timer's own.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/kernels/map_step.hpp"
#include "vulkan/dispatch.hpp"

namespace fusebench::vulkan {
namespace {

Dispatch thread_each(const char* shader, const Step& step, int64_t count, const Gpu& gpu, Params values = {}) {
  const int64_t threads = std::min<int64_t>(256, gpu.max_threads);
  return {shader, step, ceil_div(count, threads), threads, std::move(values)};
}

Dispatch move_rows(const Step& step, const Gpu& gpu, bool gather) {
  const View& moved = step[gather ? "dst" : "src"];
  return thread_each("move_rows", step, moved.elements(), gpu,
                     {{"gather", int64_t{gather}},
                      {"width", step.scalars.integer("width", 1)},
                      {"elements", moved.elements()},
                      {"columns", moved.columns()}});
}

Dispatches plan_map(const Step& step, const Gpu& gpu) {
  const MapStep map(step);
  Step merged{step.kernel, {}, {{"dst", map.dst}}};
  if (map.a) merged.inputs.push_back({"a", *map.a});
  if (map.b) merged.inputs.push_back({"b", *map.b});
  return {thread_each("map", merged, ceil_div(map.dst.bytes(), 16), gpu,
                      {{"op", static_cast<int64_t>(map.op)},
                       {"elements", map.dst.elements()},
                       {"one_row", int64_t{map.dst.rows() == 1}},
                       {"whole_packs", int64_t{merged.is_vectorizable({"dst", "a", "b"})}},
                       {"first", map.first},
                       {"second", map.second}})};
}

Dispatches plan_get_rows(const Step& step, const Gpu& gpu) { return {move_rows(step, gpu, true)}; }
Dispatches plan_set_rows(const Step& step, const Gpu& gpu) { return {move_rows(step, gpu, false)}; }

Dispatches plan_cumsum(const Step& step, const Gpu& gpu) {
  const int64_t threads = std::min<int64_t>(1024, gpu.max_threads);
  return {{"cumsum", step, 1, threads, {}, 2 * ceil_div(step["dst"].elements(), threads) + threads}};
}

Dispatches plan_empty(const Step& step, const Gpu& gpu) { return {{"empty", step, 1, gpu.subgroup_size}}; }
Dispatches plan_evict(const Step& step, const Gpu& gpu) {
  return {thread_each("evict", step, step["src"].bytes() / 16, gpu)};
}

const Registration<Planner> kKernels = {{"get_rows", plan_get_rows},
                                        {"set_rows", plan_set_rows},
                                        {"cumsum", plan_cumsum},
                                        {"empty", plan_empty},
                                        {"evict", plan_evict}};
const bool kIsRegistered = register_map_kernels<Planner>(plan_map);

}  // namespace
}  // namespace fusebench::vulkan
