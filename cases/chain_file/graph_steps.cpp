#include "cases/chain_file/graph_steps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "codegen/lower.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

/// Gives a graph's tensors their places, and adds its calls as steps.
class StepWriter {
 public:
  StepWriter(const Graph& graph, const Problem& problem, Chain& chain)
      : graph_(graph), problem_(problem), chain_(chain) {
    const Layout& layout = problem.layout();
    for (int id = 0; id < std::ssize(graph.tensors); ++id) {
      const Graph::Tensor& input = graph.tensors[graph.tensors[id].storage];
      if (input.node < 0) homes_[id] = {input.name, *find_view(layout.inputs, input.name)};
    }
    for (const auto& [name, ref] : graph.outputs) {
      if (graph.tensors[ref.tensor].storage != ref.tensor) continue;
      const Operand output{name, *find_view(layout.outputs, name)};
      const Graph::Tensor& tensor = graph.tensors[ref.tensor];
      const std::optional<View> home =
          graph.is_whole(ref) ? compose(View::dense(tensor.type, tensor.shape), output.view) : std::nullopt;
      if (home && homes_.try_emplace(ref.tensor, Operand{name, *home}).second) {
        results_.insert(ref.tensor);
      } else {
        copies_.emplace_back(ref, output);
      }
    }
  }

  void add_unfused() {
    const std::vector<int> last_uses = graph_.last_uses();
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      add_launch(graph_.nodes[index]);
      for (const auto& [name, ref] : graph_.nodes[index].inputs) {
        if (last_uses[ref.tensor] == index) release(ref.tensor);
      }
    }
    for (const auto& [ref, output] : copies_) add_copy(view_of(ref), output.view, true);
  }

  /// The calls of an even phase make one generated kernel, and those of an odd one a launch each.
  void add_in_phases(const std::vector<int>& phases, const codegen::Batch& batch) {
    std::map<int, codegen::Fusion> fusions;
    for (int index = 0; index < std::ssize(phases); ++index) fusions[phases[index]].nodes.push_back(index);
    const int last = fusions.empty() ? 0 : fusions.rbegin()->first;
    if (!copies_.empty()) fusions[last + last % 2].copies = copies_;
    std::map<int, int> last_phases;  // that reads each tensor
    for (const auto& [phase, fusion] : fusions) {
      for (const int tensor : read_by(fusion)) last_phases[tensor] = phase;
    }
    for (auto& [phase, fusion] : fusions) {
      if (phase % 2 == 1) {
        for (const int index : fusion.nodes) add_launch(graph_.nodes[index]);
        continue;
      }
      for (const int index : fusion.nodes) {
        const int result = graph_.nodes[index].result();
        if (homes_.contains(result) || last_phases[result] > phase) fusion.operands[result] = home_of(result);
      }
      fusion.name = problem_.source().op().name();
      fusion.batch = batch;
      add_generated(fusion);
    }
  }

  /// Each generated kernel takes every call whose inputs are ready, which makes for the fewest launches.
  std::vector<int> fewest_phases() const {
    std::vector<int> phases;
    std::map<int, int> last_reads;
    for (const Graph::Node& node : graph_.nodes) {
      const auto made_in = [&](const Ref& ref) {
        return graph_.tensors[ref.tensor].node < 0 ? 0 : phases[graph_.tensors[ref.tensor].node];
      };
      int phase = node.target ? std::max(made_in(*node.target), last_reads[node.target->tensor]) : 0;
      for (const auto& [name, ref] : node.inputs) phase = std::max(phase, made_in(ref));
      phases.push_back(phase += phase % 2 == codegen::can_fuse(node));
      for (const auto& [name, ref] : node.inputs) last_reads[ref.tensor] = std::max(last_reads[ref.tensor], phase);
    }
    // What no hand-written op waits for goes last, so that it need not pass through memory, or be a launch of its own.
    const int last = phases.empty() ? 0 : std::ranges::max(phases);
    const bool has_last_kernel = last % 2 == 0 || !copies_.empty();
    if (!has_last_kernel ||
        std::ranges::any_of(graph_.nodes, [](const Graph::Node& node) { return node.target.has_value(); }))
      return phases;
    std::vector<bool> is_awaited(phases.size());
    for (size_t index = phases.size(); index-- > 0;) {
      if (phases[index] % 2 == 0 && !is_awaited[index]) {
        phases[index] = last + last % 2;
        continue;
      }
      for (const auto& [name, ref] : graph_.nodes[index].inputs) {
        if (const int maker = graph_.tensors[ref.tensor].node; maker >= 0) is_awaited[maker] = true;
      }
    }
    return phases;
  }

 private:
  std::set<int> read_by(const codegen::Fusion& fusion) const {
    std::set<int> tensors;
    for (const auto& [ref, output] : fusion.copies) tensors.insert(ref.tensor);
    for (const int index : fusion.nodes) {
      for (const auto& [name, ref] : graph_.nodes[index].inputs) tensors.insert(ref.tensor);
    }
    return tensors;
  }

  void add_generated(codegen::Fusion& fusion) {
    for (const int tensor : read_by(fusion)) {
      if (homes_.contains(tensor)) fusion.operands[tensor] = homes_[tensor];
    }
    Step step{.kernel = "generated", .inputs = {}, .outputs = {}, .generated = codegen::lower(graph_, fusion)};
    std::map<std::string, View> views;
    for (const auto& [tensor, operand] : fusion.operands) views[operand.name] = operand.view;
    for (const auto& [ref, operand] : fusion.copies) views[operand.name] = operand.view;
    if (const int64_t bytes = step.generated->workspace_bytes) views[codegen::kWorkspace] = chain_.scratch({bytes / 4});
    for (const codegen::Buffer& buffer : step.generated->buffers)
      (buffer.is_written ? step.outputs : step.inputs).push_back({buffer.name, views.at(buffer.name)});
    for (const std::string& name : step.generated->arguments) step.scalars.set(name, problem_.params().at(name));
    chain_.add(std::move(step));
  }

  /// Like ggml's allocator, it reuses the memory of what is no longer needed.
  View scratch(const Dims& shape, DType type) {
    const auto spare = spare_.extract(product(shape) * size_of(type));
    return spare ? View::dense(type, shape, spare.mapped()) : chain_.scratch(shape, type);
  }

  const Operand& home_of(int id) {
    const Graph::Tensor& tensor = graph_.tensors[id];
    if (!homes_.contains(id)) {
      homes_[id] = {fmt::format("{} #{}", tensor.name, id), scratch(tensor.shape, tensor.type)};
      in_scratch_.insert(id);
    }
    return homes_[id];
  }

  void release(int tensor) {
    if (in_scratch_.erase(tensor) > 0) spare_.emplace(homes_[tensor].view.bytes(), homes_[tensor].view.offset);
  }

  void add_copy(const View& from, const View& to, bool is_result) {
    chain_.add({.kernel = "copy", .inputs = {{"a", from}}, .outputs = {{"dst", to}}, .is_result = is_result});
  }

  /// A view that strides cannot say takes a copy first, as it would in ggml.
  View view_of(const Ref& ref) {
    View view = home_of(ref.tensor).view;
    for (const View& next : ref.views) {
      if (!compose(next, view)) {
        const View packed = chain_.scratch(view.shape, view.type);
        add_copy(std::exchange(view, packed), packed, false);
      }
      view = compose(next, view).value();
    }
    return view;
  }

  void add_launch(const Graph::Node& node) {
    Step step{node.kernel, {}, {}, node.scalars};
    step.is_view = node.is_view;
    for (const auto& [name, ref] : node.inputs) step.inputs.push_back({name, view_of(ref)});
    for (const auto& [name, tensor] : node.outputs) {
      step.outputs.push_back(
          {name, node.target ? node.target->within(home_of(tensor).view).value() : home_of(tensor).view});
      step.is_result |= results_.contains(tensor);
    }
    // The built-in shader may round f16 sums towards zero, which only the masks' exact ones can bear.
    const bool rounds_to_half =
        step.outputs[0].view.type == DType::f16 && (node.kernel == "add" || node.kernel == "fill");
    if (rounds_to_half) step.generated = codegen::lower_step(step);
    chain_.add(std::move(step));
  }

  const Graph& graph_;
  const Problem& problem_;
  Chain& chain_;
  std::map<int, Operand> homes_;
  std::set<int> results_;
  std::set<int> in_scratch_;
  std::multimap<int64_t, int64_t> spare_;  // offsets, by bytes
  std::vector<std::pair<Ref, Operand>> copies_;
};

}  // namespace

void add_unfused_steps(const Graph& graph, const Problem& problem, Chain& chain) {
  StepWriter(graph, problem, chain).add_unfused();
}

void add_fused_steps(const Graph& graph, const codegen::Batch& batch, const Problem& problem, Chain& chain) {
  StepWriter writer(graph, problem, chain);
  writer.add_in_phases(writer.fewest_phases(), batch);
}

void check_grouping(const Graph& graph, const Grouping& grouping) {
  for (const auto& [backend, counts] : grouping) {
    if (const int64_t total = std::reduce(counts.begin(), counts.end()); total != std::ssize(graph.nodes))
      throw UsageError(fmt::format("these launches take {} calls, and the chain has {}", total, graph.nodes.size()));
    auto node = graph.nodes.begin();
    for (const int64_t count : counts) {
      const auto whole_op = std::find_if_not(node, node + count, codegen::can_fuse);
      if (whole_op != (node += count) && count > 1)
        throw UsageError(fmt::format("{} must be a launch of its own", whole_op->kernel));
    }
  }
}

void add_grouped_steps(const Graph& graph, const Grouping& grouping, const codegen::Batch& batch,
                       const Problem& problem, Chain& chain) {
  if (!grouping.contains(chain.backend())) return add_unfused_steps(graph, problem, chain);
  check_grouping(graph, grouping);
  std::vector<int> phases;
  for (const int64_t count : grouping.at(chain.backend()))
    phases.insert(phases.end(), count, static_cast<int>(2 * phases.size() + (count == 1)));
  StepWriter(graph, problem, chain).add_in_phases(phases, batch);
}

}  // namespace fusebench
