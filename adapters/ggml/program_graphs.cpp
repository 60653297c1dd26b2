#include "adapters/ggml/program_graphs.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"

namespace fusebench::ggml {
namespace {

void append(Nodes& nodes, std::span<ggml_tensor* const> more) { nodes.insert(nodes.end(), more.begin(), more.end()); }

Nodes nodes_of(const ScheduledGraph& graph) { return {graph.nodes().begin(), graph.nodes().end()}; }

bool overlap_in(const Buffer& memory, const ggml_tensor* a, const ggml_tensor* b) {
  return b != nullptr && memory.holds(a) && memory.holds(b) && fields(a).data < fields(b).data + api().bytes(b) &&
         fields(b).data < fields(a).data + api().bytes(a);
}

/// An optimiser sees only edges, and not which of our tensors share their bytes.
bool is_safe(const Nodes& as_built, const Nodes& reordered, const Buffer& memory) {
  const auto spoils = [&](const ggml_tensor* writer, const ggml_tensor* other) {
    const auto is_hit = [&](const ggml_tensor* tensor) { return overlap_in(memory, writer, tensor); };
    return is_hit(other) || std::ranges::any_of(std::span(fields(other).src, api().sources), is_hit);
  };
  std::list<const ggml_tensor*> waiting;
  std::ranges::copy(computing(as_built), std::back_inserter(waiting));
  for (const ggml_tensor* node : computing(reordered)) {
    auto overtaken = waiting.begin();
    for (; *overtaken != node; ++overtaken) {
      if (spoils(node, *overtaken) || spoils(*overtaken, node)) return false;
    }
    waiting.erase(overtaken);
  }
  return true;
}

}  // namespace

std::vector<std::span<const Step>> calls_in(std::span<const Step> steps) {
  std::vector<std::span<const Step>> calls;
  for (auto first = steps.begin(); first != steps.end(); first = calls.back().end())
    calls.emplace_back(first, std::find_if(first + 1, steps.end(), std::mem_fn(&Step::starts_call)));
  return calls;
}

std::unique_ptr<ProgramGraphs> ProgramGraphs::make(const Backends& backends, const Program& program, Buffer& memory,
                                                   bool may_reuse_memory) {
  auto graphs = std::make_unique<ProgramGraphs>(backends, program, memory, may_reuse_memory);
  if (!may_reuse_memory || !graphs->had_unsafe_order_) return graphs;
  return std::make_unique<ProgramGraphs>(backends, program, memory, false);
}

ProgramGraphs::ProgramGraphs(const Backends& backends, const Program& program, Buffer& memory, bool reuses_memory)
    : backends_(backends),
      memory_(memory),
      tensors_(NodeChain::kTensorsPerStep * (program.prelude.size() + program.steps.size() * program.bases.size() + 1)),
      uses_allocator_(std::ranges::any_of(program.steps, &Step::uses_allocator)) {
  const NodeChain prelude(tensors_, program.prelude);
  add_passes(program, reuses_memory);

  // Each set of buffers has scratch of its own, or a cold run would find its results in the cache.
  std::map<std::pair<int64_t, size_t>, int64_t> scratch_offsets;
  int64_t scratch_bytes = prelude.scratch_bytes();
  Nodes before, after;
  for (const Pass& pass : passes_) {
    if (!scratch_offsets.try_emplace({pass.base, pass.call}, scratch_bytes).second) continue;
    scratch_bytes += pass.chain.scratch_bytes();
    append(before, pass.chain.copies_in()), append(after, pass.chain.copies_out());
  }
  append(before, prelude.copies_in()), append(before, prelude.nodes());
  scratch_ = std::make_unique<Buffer>(backends.device(), scratch_bytes, Place::device);
  scratch_->fill(0xff);  // NaN, so that an element which ggml leaves unwritten shows
  prelude.attach(memory, 0, *scratch_, 0);
  for (const Pass& pass : passes_)
    pass.chain.attach(memory, pass.base, *scratch_, scratch_offsets[{pass.base, pass.call}]);
  attach_views();
  before_.emplace(backends, before), after_.emplace(backends, after);

  add_runs(program);
  for (const Pass& pass : passes_) pass.chain.finish_attaching();
  attach_views();
  // The prelude may be the steps themselves, so its order must stay too.
  for (ScheduledGraph* graph : {&*before_, &*after_}) {
    const Nodes as_built = nodes_of(*graph);
    graph->schedule();
    std::ranges::copy(as_built, graph->nodes().begin());
  }
}

void ProgramGraphs::run() {
  for (ScheduledGraph* graph : runs_) graph->compute();
}

/// In `eager` mode a graph runs again whenever its set comes round, as llama.cpp's does from token to token.
void ProgramGraphs::add_runs(const Program& program) {
  if (program.mode == Mode::graph) return runs_.push_back(&add_graph(passes_));
  const size_t calls = calls_in(program.steps).size();
  std::map<int64_t, ScheduledGraph*> by_base;
  for (const int64_t base : program.bases) {
    const std::span<const Pass> unused = std::span(passes_).subspan(by_base.size() * calls);
    if (!by_base.contains(base)) by_base[base] = &add_graph(unused.first(calls));
    runs_.push_back(by_base[base]);
  }
}

void ProgramGraphs::add_passes(const Program& program, bool reuses_memory) {
  const std::vector<std::span<const Step>> calls = calls_in(program.steps);
  std::set<int64_t> seen;
  for (const int64_t base : program.bases) {
    if (!seen.insert(base).second && program.mode == Mode::eager) continue;
    for (size_t call = 0; call < calls.size(); ++call)
      passes_.push_back({NodeChain(tensors_, calls[call], reuses_memory), call, base});
  }
}

void ProgramGraphs::attach_views() const {
  for (ggml_tensor* tensor = nullptr; (tensor = api().next_tensor(tensors_.get(), tensor)) != nullptr;) {
    const Fields view = fields(tensor);
    if (view.view_src == nullptr || view.buffer != nullptr || fields(view.view_src).buffer == nullptr) continue;
    if (!api().place_view(tensor)) throw DeviceError("ggml could not place a view in its buffer");
  }
}

const std::vector<size_t>& ProgramGraphs::optimised_order(const Pass& pass, const Nodes& as_built) {
  const auto [known, is_new] = orders_.try_emplace(pass.call, as_built.size());
  std::vector<size_t>& order = known->second;
  if (!is_new) return order;
  ScheduledGraph alone(backends_, pass.chain.nodes());
  alone.schedule();
  const bool is_kept = is_safe(as_built, nodes_of(alone), memory_);
  had_unsafe_order_ |= !is_kept;
  std::map<const ggml_tensor*, size_t> places;
  for (const ggml_tensor* node : as_built) places.emplace(node, places.size());
  std::ranges::transform(is_kept ? nodes_of(alone) : as_built, order.begin(),
                         [&](const ggml_tensor* node) { return places.at(node); });
  return order;
}

ScheduledGraph& ProgramGraphs::add_graph(std::span<const Pass> passes) {
  Nodes all;
  for (const Pass& pass : passes) append(all, pass.chain.nodes());
  ScheduledGraph& graph = graphs_.emplace_back(backends_, all);
  const Nodes as_built = nodes_of(graph);
  graph.schedule();
  // The allocator's places hold only in the order that it saw.
  if (uses_allocator_) {
    if (is_safe(as_built, nodes_of(graph), memory_)) return graph;
    throw OutsideDomain("ggml reorders a read and a write of one input, since no edge links them");
  }

  auto next = graph.nodes().begin();
  Nodes earlier;
  for (const Pass& pass : passes) {
    const Nodes own = nodes_of(ScheduledGraph(backends_, pass.chain.nodes()));
    const auto first = next;
    for (const size_t place : optimised_order(pass, own)) *next++ = own[place];
    Nodes later = computing({first, next});
    make_wait(earlier, later);
    earlier = std::move(later);
  }
  return graph;
}

/// ggml's Vulkan backend lets nodes overlap unless they share memory. So the next node names the last one's bytes in a
/// source slot that no op reads. They are named by a leaf, since upstream will not fuse over a result in any slot.
void ProgramGraphs::make_wait(const Nodes& earlier, const Nodes& later) {
  if (earlier.empty() || later.empty()) return;
  ggml_tensor* bytes = tensors_.make("new_tensor_4d", api().type_i8, api().bytes(earlier.back()), 1, 1, 1);
  attach_inside(bytes, earlier.back());
  fields(later.front()).src[api().sources - 1] = bytes;
}

}  // namespace fusebench::ggml
