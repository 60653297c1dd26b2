#include "cases/chain_file/chain_op.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cases/chain_file/graph_edits.hpp"
#include "cases/chain_file/graph_steps.hpp"
#include "cases/chain_file/inputs.hpp"
#include "cases/chain_file/traffic.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

const std::string kTokens = "n_tokens";

/// With a gap along every axis, so that only what any layout allows can be said in strides.
View with_gaps(const Graph::Tensor& tensor) {
  Dims larger = tensor.shape;
  for (int64_t& size : larger) ++size;
  View view = View::dense(tensor.type, larger);
  view.shape = tensor.shape;
  return view;
}

std::set<std::string> inputs_read(const Graph& graph) {
  std::set<std::string> names;
  const std::vector<int> last_uses = graph.last_uses();
  for (size_t id = 0; id < graph.tensors.size() && graph.tensors[id].node < 0; ++id) {
    if (last_uses[id] >= 0) names.insert(graph.tensors[id].name);
  }
  return names;
}

class ChainOp final : public Op {
 public:
  explicit ChainOp(const TomlFile& toml) : file_(toml) {
    declare_parameters();
    for (const ChainFile::Way& way : file_.variants) check_variant(way);
    for (const auto& [name, table] : file_.cases) cases_[name] = read_case(table);
    for (const TomlValue& table : file_.edge) edge_sizes_.push_back(read_case(table));
    if (edge_sizes_.empty()) edge_sizes_ = {{}};
    file_.cases.clear(), file_.edge.clear();
  }

  std::string name() const override { return file_.op; }
  std::vector<Parameter> parameters() const override { return parameters_; }
  std::vector<Params> edge_sizes() const override { return edge_sizes_; }
  Baselines baselines(const Params& /*params*/, const DeviceInfo& /*device*/) const override { return file_.baselines; }
  bool has_hand_written_kernel() const override {
    const KernelSpec* own = find_kernel(file_.op);
    return own && !own->is_built_in && own->is_call && file_.path.starts_with("cases/ops/");
  }

  void complete(Params& params) const override {
    for (const ChainFile::Param& param : file_.params) {
      if (params.has(param.name)) continue;
      const Parameter& parameter = *std::ranges::find(parameters_, param.name, &Parameter::name);
      params.set(param.name, in_file([&] { return value_for(parameter, param.fallback, params); }));
    }
  }

  std::map<std::string, Params> own_cases(const std::string& suite) const override {
    std::map<std::string, Params> cases = suite == "smoke" ? std::map<std::string, Params>() : cases_;
    cases.emplace("default", Params());
    return cases;
  }

  std::shared_ptr<const Graph> graph(const Params& params) const override {
    const std::shared_ptr<const Instance> whole = instance(params);
    return {whole, &whole->graph};
  }

  std::vector<std::pair<std::string, const Op*>> near_misses(const Params& params) const override {
    const auto unfused = std::ranges::find(file_.variants, Role::unfused, &ChainFile::Way::role);
    std::vector<std::pair<std::string, const Op*>> all;
    if (unfused == file_.variants.end() || params.with(unfused->when).to_string() != params.to_string()) return all;
    const auto derive = [&](const std::string& name) -> ChainFile& {
      const auto op = std::make_shared<ChainOp>(*this);
      op->file_.chain = unfused->chain, op->file_.variants = {*unfused};
      op->last_instance_.reset(), op->near_misses_.clear();
      all.emplace_back(name, near_misses_.emplace_back(op).get());
      return op->file_;
    };
    for (const GraphEdit& edit : edits_of(Instance(file_, unfused->chain, params).graph))
      derive(edit.name).edit = edit.apply;
    for (size_t input = 0; input < file_.inputs.size(); ++input) {
      if (file_.inputs[input].type == DType::f32 && !file_.inputs[input].is_optional)
        derive("f16:" + file_.inputs[input].name).inputs[input].type = DType::f16;
    }
    return all;
  }

  Signature signature(const Params& params) const override {
    const std::shared_ptr<const Instance> held = instance(params);
    const Graph& graph = held->graph;
    Signature tensors;
    for (const ChainFile::Input* input : held->inputs)
      add_input(*input, graph.tensors[tensors.inputs.size()], params, tensors);
    const auto keep_writable = [&](const Ref& ref) {
      const int input = graph.tensors[ref.tensor].storage;
      tensors.inputs[input].stays_dense |= !ref.within(with_gaps(graph.tensors[input]));
    };
    for (const auto& [name, ref] : graph.outputs) {
      const auto tokens = std::ranges::find(ref.shape(), params.integer(batch_, 0));
      TensorSpec& spec = tensors.outputs.emplace_back(
          TensorSpec{name, ref.shape(),
                     tokens == ref.shape().end() ? -1 : static_cast<int>(tokens - ref.shape().begin()), ref.type()});
      if (!held->is_written_input(ref.tensor)) continue;
      keep_writable(ref);
      spec.inside = graph.tensors[ref.tensor].name;
      spec.part = [part = ref](const View& input) { return part.within(input).value(); };
    }
    std::set<int> read;
    for (const Graph::Node& node : graph.nodes) {
      for (const auto& [name, ref] : node.inputs) read.insert(graph.tensors[ref.tensor].storage);
      if (!node.target) continue;
      keep_writable(*node.target);
      tensors.is_repeatable &= !read.contains(graph.tensors[node.result()].storage);
    }
    return tensors;
  }

  Work work(const Params& params) const override { return least_traffic(instance(params)->graph); }

  std::vector<Variant> variants() const override {
    std::vector<Variant> all;
    all.reserve(file_.variants.size());
    for (const ChainFile::Way& way : file_.variants)
      all.push_back(
          {way.name, [this, &way](const Problem& problem, Chain& chain) { build(way, problem, chain); }, way.role});
    return all;
  }

  void generate(const Params& params, Random random, Tensors& inputs) const override {
    generate_inputs(*instance(params), params, random, inputs);
  }
  Params infer(Tensors& inputs, const Params& stated) const override {
    return infer_params(file_, inputs, stated, defaults_);
  }
  void validate(const Params& params, const Tensors& inputs) const override {
    validate_indices(*instance(params), inputs);
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> in_file(const Work& work) const {
    try {
      return work();
    } catch (const LineError& mistake) {
      throw UsageError(fmt::format("{}: {}", file_.path, mistake.what()));
    }
  }

  static Value value_for(const Parameter& parameter, const Expression& expression, const Params& params) {
    const Value value =
        parameter.is_whole() ? Value(evaluate_whole(expression, params)) : Value(evaluate(expression, params));
    try {
      return parameter.parse(to_string(value));
    } catch (const UsageError& cause) {
      throw LineError(expression.line, cause.what());
    }
  }

  /// A parameter is a whole number if it goes into a size or an index, and a size if it goes into an input's shape.
  void declare_parameters() {
    Params numbers;
    for (const bool derived : {false, true}) {
      for (const ChainFile::Param& param : file_.params) {
        if (param.is_derived != derived) continue;
        const double value = evaluate(param.fallback, numbers);
        numbers.set(param.name, param.is_flag ? Value(static_cast<int64_t>(value)) : Value(value));
      }
    }
    std::set<std::string> in_shapes = {kTokens, "n_seqs"};
    for (const ChainFile::Input& input : file_.inputs) {
      for (const Expression& size : input.shape) size.collect_names(in_shapes);
      if (batch_.empty() && input.shape[0].kind == Expression::Kind::name) batch_ = input.shape[0].text;
    }
    if (numbers.has(kTokens)) batch_ = kTokens;
    std::set<std::string> whole = Instance(file_, file_.chain, numbers).whole_names;
    for (auto param = file_.params.rbegin(); param != file_.params.rend(); ++param) {
      if (in_shapes.contains(param->name)) param->fallback.collect_names(in_shapes);
      if (whole.contains(param->name)) param->fallback.collect_names(whole);
    }

    using Kind = Parameter::Kind;
    for (const ChainFile::Param& param : file_.params) {
      const double value = evaluate(param.fallback, numbers);
      const bool is_whole =
          value == std::floor(value) && (whole.contains(param.name) || in_shapes.contains(param.name));
      Parameter& parameter = parameters_.emplace_back(
          Parameter{param.name, param.is_flag                                                  ? Kind::flag
                                : !is_whole && param.name != kTokens && param.name != "n_seqs" ? Kind::real
                                : value >= 1 && in_shapes.contains(param.name)                 ? Kind::size
                                : value >= 0                                                   ? Kind::count
                                                                                               : Kind::whole});
      defaults_.set(param.name, value_for(parameter, param.fallback, numbers));
      if (!param.is_derived) parameter.fallback = defaults_.at(param.name);
    }
    Parameter& overlap = parameters_.emplace_back(Parameter{"overlap", Kind::choice});
    for (const ChainFile::Input& input : file_.inputs) {
      if (!input.is_optional) overlap.choices.push_back(input.name);
    }
  }

  void check_variant(const ChainFile::Way& way) const {
    const Graph usual = Instance(file_, file_.chain, defaults_.with(way.when)).graph;
    const Graph own = Instance(file_, way.chain, defaults_.with(way.when)).graph;
    try {
      check_grouping(own, way.grouping);
    } catch (const UsageError& cause) {
      throw LineError(way.line, cause.what());
    }
    const auto is_alike = [&](const auto& a, const auto& b) {
      return a.first == b.first && a.second.shape() == b.second.shape() && a.second.type() == b.second.type() &&
             (own.tensors[a.second.tensor].storage == a.second.tensor) ==
                 (usual.tensors[b.second.tensor].storage == b.second.tensor);
    };
    if (!std::ranges::equal(own.outputs, usual.outputs, is_alike))
      throw LineError(way.chain.front().line,
                      fmt::format("the outputs of '{}' differ from the op's in shape or type", way.name));
  }

  Params read_case(const TomlValue& table) const {
    std::vector<std::string> names;
    for (const Parameter& parameter : all_parameters()) names.push_back(parameter.name);
    table.allow_keys(names);
    Params params = table.params();
    try {
      const Case tried(*this, table.key(), params);
    } catch (const UsageError& cause) {
      throw LineError(table.line(), cause.what());
    }
    return params;
  }

  /// A case asks for the same one many times over.
  std::shared_ptr<const Instance> instance(const Params& params) const {
    Params own;
    for (const ChainFile::Param& param : file_.params) own.set(param.name, params.at(param.name));
    if (!last_instance_ || own != last_params_) {
      last_instance_ = in_file([&] { return std::make_shared<const Instance>(file_, file_.chain, own); });
      last_params_ = own;
    }
    return last_instance_;
  }

  void add_input(const ChainFile::Input& input, const Graph::Tensor& tensor, const Params& params,
                 Signature& tensors) const {
    const auto tokens = std::ranges::find_if(input.shape, [&](const Expression& size) {
      return size.kind == Expression::Kind::name && size.text == batch_;
    });
    TensorSpec& spec = tensors.inputs.emplace_back(
        TensorSpec{input.name, tensor.shape,
                   tokens == input.shape.end() ? -1 : static_cast<int>(tokens - input.shape.begin()), input.type});
    // Outside such a range the chain is often undefined, and a case would test nothing.
    if (!input.range.empty())
      spec.sign = evaluate(input.range[0], params) > 0 ? 1 : evaluate(input.range[1], params) < 0 ? -1 : 0;
    if (input.columns_before == 0 || spec.token_axis < 0) return;
    const int64_t columns = product({tensor.shape.begin() + spec.token_axis + 1, tensor.shape.end()});
    tensors.model_rows.push_back({input.columns_before + columns, {{input.name, input.columns_before}}});
  }

  void build(const ChainFile::Way& way, const Problem& problem, Chain& chain) const {
    const Params& params = problem.params();
    if (params.with(way.when).to_string() != params.to_string())
      throw OutsideDomain("this chain is written for " + way.when.to_string());
    const Graph graph = in_file([&] { return Instance(file_, way.chain, params).graph; });
    const std::set<std::string> read = inputs_read(graph);
    for (const std::string& name : inputs_read(instance(params)->graph)) {
      if (!read.contains(name)) throw OutsideDomain(fmt::format("this chain has no {}", name));
    }
    const int64_t tokens = params.integer(batch_, 0);
    const codegen::Batch batch = tokens > 0 ? codegen::Batch{batch_, tokens} : codegen::Batch();
    way.fuses ? add_fused_steps(graph, batch, problem, chain)
              : add_grouped_steps(graph, way.grouping, batch, problem, chain);
  }

  ChainFile file_;
  std::vector<Parameter> parameters_;
  Params defaults_;
  std::string batch_;  // the parameter that counts tokens, if one does
  std::map<std::string, Params> cases_;
  std::vector<Params> edge_sizes_;
  mutable std::vector<OpPointer> near_misses_;
  mutable Params last_params_;
  mutable std::shared_ptr<const Instance> last_instance_;
};

}  // namespace

OpPointer read_chain_op(const TomlFile& file) { return std::make_shared<const ChainOp>(file); }

}  // namespace fusebench
