#include "cases/chain_file/instance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "cases/chain_file/calls.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = Expression::Kind;

template <class Work>
auto on_line(int line, const Work& work) {
  try {
    return work();
  } catch (const LineError&) {
    throw;
  } catch (const UsageError& cause) {
    throw LineError(line, cause.what());
  }
}

/// Walks a chain's statements, with the names that they set.
class Walker {
 public:
  Walker(const std::vector<Statement>& chain, const Params& params, std::set<std::string>& whole_names)
      : chain_(chain), params_(params), whole_names_(whole_names) {}

  GraphBuilder builder;

  /// False if this case lacks it.
  bool add_input(const ChainFile::Input& input) {
    std::optional<Ref>& ref = tensors_[input.name];
    if (input.is_optional && params_.integer(input.name) == 0) return false;
    Dims shape;
    for (const Expression& size : input.shape) shape.push_back(whole(size));
    ref = on_line(input.line, [&] { return builder.add_input(input.name, input.type, shape, range_of(input)); });
    return true;
  }

  void run() {
    for (const Statement& statement : chain_) {
      builder.label = statement.names.front();
      const std::vector<std::optional<Ref>> results = results_of(statement.value);
      if (results.size() != statement.names.size()) {
        throw LineError(statement.line,
                        fmt::format("{} gives {} result{}, and the line sets {}", statement.value.text, results.size(),
                                    results.size() == 1 ? "" : "s", statement.names.size()));
      }
      for (size_t index = 0; index < results.size(); ++index) {
        const std::string& name = statement.names[index];
        if (params_.has(name))
          throw LineError(statement.line, fmt::format("'{}' is a parameter; give the result another name", name));
        tensors_[name] = results[index];
      }
    }
  }

  void add_output(const Expression& name) {
    const std::optional<Ref> ref = results_of(name)[0];
    if (!ref) throw LineError(name.line, fmt::format("the optional input '{}' cannot be an output", name.text));
    const Ref output = builder.current(*ref);
    const auto input = std::ranges::find_if(builder.graph.tensors, [&](const Graph::Tensor& tensor) {
      return tensor.node < 0 && tensor.name == name.text;
    });
    const bool is_that_input =
        input != builder.graph.tensors.end() && builder.was_written(input->storage) && builder.graph.is_whole(output) &&
        builder.graph.tensors[output.tensor].storage == input->storage && output.shape() == input->shape;
    if (input != builder.graph.tensors.end() && !is_that_input)
      throw LineError(
          name.line,
          fmt::format("the output '{}' has an input's name, but is not written into it; name it otherwise", name.text));
    // What lies in an input is judged where it lies, if strides can say where that is.
    builder.graph.outputs.emplace_back(
        name.text, builder.was_written(output.tensor) && output.views.size() > 1 ? builder.copy_of(output) : output);
  }

 private:
  int64_t whole(const Expression& expression) {
    expression.collect_names(whole_names_);
    return evaluate_whole(expression, params_);
  }

  std::optional<GraphBuilder::Range> range_of(const ChainFile::Input& input) {
    if (input.range.empty()) return std::nullopt;
    const double low = evaluate(input.range[0], params_), high = evaluate(input.range[1], params_);
    const double largest = input.type == DType::i32   ? kMaxSize
                           : input.type == DType::f16 ? 65504
                                                      : std::numeric_limits<float>::max();
    if (low > high || std::max(-low, high) > largest)
      throw UsageError(fmt::format("the range of '{}', {} to {}, is empty or leaves its type", input.name, low, high));
    if (input.type != DType::i32) return std::nullopt;
    return GraphBuilder::Range{whole(input.range[0]), whole(input.range[1])};
  }

  [[noreturn]] void reject_name(const Expression& name) const {
    for (const Statement& statement : chain_) {
      if (statement.line < name.line || std::ranges::count(statement.names, name.text) == 0) continue;
      throw LineError(name.line, fmt::format("'{}' is used before it is set, on line {}", name.text, statement.line));
    }
    std::vector<std::string> known;
    known.reserve(tensors_.size());
    for (const auto& [other, ref] : tensors_) known.push_back(other);
    for (const auto& [other, value] : params_) known.push_back(other);
    if (params_.has(name.text))
      throw LineError(name.line, fmt::format("'{}' is a parameter, and a tensor is needed here", name.text));
    throw LineError(name.line, fmt::format("unknown name '{}': it is no input, no parameter, and not set before{}",
                                           name.text, did_you_mean(name.text, known)));
  }

  bool is_tensor(const Expression& argument) const {
    if (argument.kind == Kind::name && !tensors_.contains(argument.text) && !params_.has(argument.text) &&
        !lower_case(argument.text).starts_with("inf"))
      reject_name(argument);
    if (argument.kind == Kind::arithmetic &&
        std::ranges::any_of(argument.parts, [&](const Expression& part) { return is_tensor(part); }))
      throw LineError(argument.line, "+ - * / are for numbers; for tensors call add, sub, mul, div, neg or scale");
    return argument.kind == Kind::call || (argument.kind == Kind::name && tensors_.contains(argument.text));
  }

  std::vector<std::optional<Ref>> results_of(const Expression& expression) {
    if (expression.kind == Kind::name) {
      if (!tensors_.contains(expression.text)) reject_name(expression);
      return {tensors_[expression.text]};
    }
    if (!is_tensor(expression))
      throw LineError(expression.line, "a line must be name = call(...); numbers belong in [params]");
    on_line(expression.line, [&] { require_known_call(expression.text); });
    std::vector<Arguments::Argument> given;
    for (const Expression& part : expression.parts) {
      Arguments::Argument& argument = given.emplace_back(Arguments::Argument{&part, is_tensor(part), {}});
      if (!argument.is_tensor) continue;
      const std::vector<std::optional<Ref>> inner = results_of(part);
      if (inner.size() > 1)
        throw LineError(part.line,
                        fmt::format("{} gives {} results; name them on a line of their own", part.text, inner.size()));
      argument.tensor = inner[0];
    }
    Arguments arguments(expression.text, std::move(given), params_, whole_names_);
    const std::vector<Ref> results = on_line(expression.line, [&] { return add_call(arguments, builder); });
    return {results.begin(), results.end()};
  }

  const std::vector<Statement>& chain_;
  const Params& params_;
  std::set<std::string>& whole_names_;
  std::map<std::string, std::optional<Ref>> tensors_;
};

/// A write that no output shows is still checked, as an output under the input's own name.
void add_unlisted_writes(GraphBuilder& builder) {
  Graph& graph = builder.graph;
  for (const Graph::Node& node : graph.nodes) {
    if (!node.target) continue;
    const Ref written = builder.current(*node.target);
    const auto shows_it = [&](const auto& output) {
      return output.second == written || (output.second.tensor == written.tensor && graph.is_whole(output.second));
    };
    if (std::ranges::none_of(graph.outputs, shows_it))
      graph.outputs.emplace_back(graph.tensors[written.tensor].name, graph.whole(written.tensor));
  }
}

/// Only where the outputs show a top_k's picks can what follows be judged for another order.
void fix_hidden_orders(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    const auto shows_it = [&](const auto& output) {
      return output.second.tensor == node.result() && graph.is_whole(output.second);
    };
    if (node.scalars.has("any_order") && std::ranges::none_of(graph.outputs, shows_it))
      node.scalars.set("any_order", 0);
  }
}

}  // namespace

Instance::Instance(const std::vector<ChainFile::Input>& declared, const std::vector<Expression>& outputs,
                   const std::vector<Statement>& chain, const Params& params) {
  Walker walker(chain, params, whole_names);
  for (const ChainFile::Input& input : declared) {
    if (walker.add_input(input)) inputs.push_back(&input);
  }
  walker.run();
  for (const Expression& name : outputs) on_line(name.line, [&] { walker.add_output(name); });
  add_unlisted_writes(walker.builder);
  walker.builder.prune();
  graph = std::move(walker.builder.graph);
  index_uses = std::move(walker.builder.index_uses);
  fix_hidden_orders(graph);

  for (int tensor = 0; tensor < std::ssize(inputs); ++tensor) {
    const ChainFile::Input& input = *inputs[tensor];
    if (!input.is_distinct && !(index_uses.contains(tensor) && index_uses[tensor].must_be_distinct)) continue;
    const double choices = evaluate(input.range[1], params) - evaluate(input.range[0], params) + 1;
    if (const int64_t count = graph.tensors[tensor].shape.back(); static_cast<double>(count) > choices)
      throw LineError(input.line,
                      fmt::format("'{}' needs {} distinct indices, and its range has {}", input.name, count, choices));
  }
}

}  // namespace fusebench
