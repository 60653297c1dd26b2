#include "cases/chain_file/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace fusebench {
namespace {

/// One from each of so many equal stretches of the range, shuffled. Over the whole tensor if the range allows it.
void fill_distinct(HostTensor& tensor, Random random, int64_t low, int64_t choices) {
  const int64_t count = tensor.elements() <= choices ? tensor.elements() : tensor.shape.back();
  for (int64_t first = 0; first < tensor.elements(); first += count) {
    const std::span<int32_t> values = tensor.as<int32_t>().subspan(first, count);
    for (int64_t index = 0; index < count; ++index) {
      const int64_t begin = index * choices / count, end = (index + 1) * choices / count;
      values[index] = static_cast<int32_t>(low + begin + random.below(first + index, end - begin));
    }
    random.fork(first).shuffle(values);
  }
}

/// An axis of a user's tensor, and what the file says of it.
struct Equation {
  const Expression* size;
  int64_t value;
  std::set<std::string> names = {};
};

/// Sizes rise or fall steadily with a parameter, so halving finds it.
std::optional<int64_t> solve(const Equation& equation, const std::string& name, Params known) {
  const auto size_at = [&](int64_t value) {
    known.set(name, value);
    return evaluate(*equation.size, known);
  };
  const auto wanted = static_cast<double>(equation.value);
  const bool rises = size_at(kMaxSize) > size_at(1);
  int64_t low = 1, high = kMaxSize;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    (rises ? size_at(middle) < wanted : size_at(middle) > wanted) ? low = middle + 1 : high = middle;
  }
  return size_at(low) == wanted ? std::optional(low) : std::nullopt;
}

std::vector<Equation> equations_of(const ChainFile& file, const Tensors& inputs) {
  std::vector<Equation> equations;
  for (const ChainFile::Input& input : file.inputs) {
    if (input.is_optional && !inputs.contains(input.name)) continue;
    std::vector<std::string> form;
    form.reserve(input.shape.size());
    for (const Expression& size : input.shape) form.push_back(size.kind == Expression::Kind::name ? size.text : "n");
    const Dims shape = shape_of(inputs, input.name, fmt::to_string(fmt::join(form, ",")));
    for (size_t axis = 0; axis < shape.size(); ++axis)
      input.shape[axis].collect_names(equations.emplace_back(Equation{&input.shape[axis], shape[axis]}).names);
  }
  // A bare parameter says the most.
  std::stable_partition(equations.begin(), equations.end(),
                        [](const Equation& one) { return one.size->kind == Expression::Kind::name; });
  return equations;
}

}  // namespace

void generate_inputs(const Instance& instance, const Params& params, Random random, Tensors& inputs) {
  for (int id = 0; id < std::ssize(instance.inputs); ++id) {
    const ChainFile::Input& input = *instance.inputs[id];
    HostTensor& tensor = inputs[input.name];
    const Random own = random.fork(input.name);
    if (input.range.empty()) {
      fill_bell(tensor, own, input.deviation, input.mean);
    } else if (input.type != DType::i32) {
      fill_uniform(tensor, own, evaluate(input.range[0], params), evaluate(input.range[1], params));
    } else {
      const int64_t low = evaluate_whole(input.range[0], params),
                    choices = evaluate_whole(input.range[1], params) - low + 1;
      const auto use = instance.index_uses.find(id);
      const bool is_distinct = input.is_distinct || (use != instance.index_uses.end() && use->second.must_be_distinct);
      is_distinct ? fill_distinct(tensor, own, low, choices)
                  : fill(tensor, [&](int64_t index) { return low + own.below(index, choices); });
    }
  }
}

Params infer_params(const ChainFile& file, const Tensors& inputs, const Params& stated, const Params& defaults) {
  Params known;
  for (const ChainFile::Input& input : file.inputs) {
    if (input.is_optional) known.set(input.name, int64_t{inputs.contains(input.name)});
  }
  const auto unknowns_of = [&](const Equation& equation) {
    std::vector<std::string> names;
    std::ranges::copy_if(equation.names, std::back_inserter(names),
                         [&](const std::string& name) { return !known.has(name); });
    // What was stated is taken as it is, and of the rest the first is the one to solve for.
    std::ranges::stable_sort(names, {},
                             [&](const std::string& name) { return std::pair(stated.has(name), name != "n_tokens"); });
    return names;
  };
  for (std::vector<Equation> open = equations_of(file, inputs); !open.empty();) {
    const auto next = std::ranges::min_element(open, {}, [&](const Equation& one) { return unknowns_of(one).size(); });
    const std::vector<std::string> names = unknowns_of(*next);
    if (!names.empty()) {
      const std::string& name = names.back();
      const std::optional<int64_t> solved = names.size() == 1 ? solve(*next, name, known) : std::nullopt;
      known.set(name, solved ? Value(*solved) : defaults.with(stated).at(name));
    }
    if (names.size() <= 1) open.erase(next);
  }
  return known;
}

void validate_indices(const Instance& instance, const Tensors& inputs) {
  for (const auto& [tensor, use] : instance.index_uses) {
    const std::string& name = instance.graph.tensors[tensor].name;
    const HostTensor& indices = inputs.at(name);
    std::set<int32_t> in_row;
    for (int64_t place = 0; place < indices.elements(); ++place) {
      const int32_t index = indices.as<int32_t>()[place];
      if (place % indices.shape.back() == 0) in_row.clear();
      const bool leaves = index < 0 || index >= use.rows;
      if (!leaves && (!use.must_be_distinct || in_row.insert(index).second)) continue;
      throw UsageError(fmt::format("{}{} is {}, {}", name, format_dims(coordinates_of(place, indices.shape)), index,
                                   leaves ? fmt::format("out of range: its table's rows are 0 to {}", use.rows - 1)
                                          : "as an earlier one is, so set_rows would write that row twice"));
    }
  }
}

}  // namespace fusebench
