#include "adapters/ggml/import/chain_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/ggml/import/idioms.hpp"
#include "cases/chain_file/chain_file.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

/// `op`, `description`, `outputs` and the opening quotes.
constexpr int kLinesBeforeChain = 4;

int64_t element_bytes(const std::string& type) {
  if (type != "f32" && type != "f16" && type != "i32" && type != "i64") throw Inexpressible("an operand is " + type);
  return type == "f16" ? 2 : type == "i64" ? 8 : 4;
}

Window window_of(const ModelTensor& tensor, int rank) {
  const int64_t bytes = element_bytes(tensor.type);
  if (rank < tensor.rank()) throw Inexpressible("an operand has more axes than its call takes");
  Window window{{tensor.shape.end() - rank, tensor.shape.end()}, {}, tensor.offset / bytes};
  for (int axis = kAxes - rank; axis < kAxes; ++axis)
    window.strides.push_back(tensor.shape[axis] == 1 ? 0 : tensor.strides[axis] / bytes);
  return window;
}

/// llama.cpp's name, without its layer's number or what views added: "blk.3.ssm_norm.weight" is "ssm_norm_weight".
/// Empty if it only numbered the tensor.
std::string plain_name(const ModelTensor& tensor) {
  std::vector<std::string> words;
  std::string name = tensor.name.substr(0, tensor.name.find('('));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter > 127 || !std::isalnum(letter); }, ' ');
  for (const std::string& word : split(name, ' ')) {
    const bool is_number =
        word.find_first_not_of("0123456789", word.starts_with('l') && word.size() > 1) == std::string::npos;
    if (!is_number && word != "blk" && word != "node" && word != "leaf") words.push_back(word);
  }
  name = fmt::to_string(fmt::join(words, "_"));
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) ? "t" + name : name;
}

std::string quoted_unless_number(const Size& size) {
  return size.decode == size.prefill ? size.text() : '"' + size.text() + '"';
}

Values opposite(Values values) { return values == Values::negative ? Values::positive : Values::negative; }

}  // namespace

ChainWriter::ChainWriter(const ModelGraph& graph, const Stretch& stretch, bool uses_names)
    : graph_(graph), stretch_(stretch), uses_names_(uses_names), names_{"n_tokens", "inf"} {
  names_.insert(std::begin(kReservedNames), std::end(kReservedNames));
  for (const int next : stretch.nodes) {
    try {
      node_ = next;
      write_call(*this);
    } catch (const Inexpressible& cause) {
      throw InexpressibleNode(next, cause.what());
    }
  }
}

int ChainWriter::root_of(int tensor) const {
  const int root = graph_.root(tensor);
  const bool is_weights = graph_[root].op == kRouterOp && graph_[tensor].type != graph_[root].type;
  if (!is_weights || std::ranges::binary_search(stretch_.nodes, root)) return root;
  while (graph_[tensor].sources[0] != root) tensor = graph_[tensor].sources[0];
  return tensor;
}

Window ChainWriter::window(int slot, int rank) const {
  Window own = window_of(source(slot), rank > 0 ? rank : source(slot).rank());
  const ModelTensor& root = graph_[root_of(node().sources[slot])];
  const Window whole = window_of(root, kAxes);
  if ((root.type != source(slot).type && root.op != kRouterOp) || !whole.is_dense())
    throw Inexpressible("it reads a strided result of an in-place node");
  own.offset = own.offset - whole.offset;
  return own;
}

Shape ChainWriter::shape(int rank) const { return window_of(node(), rank > 0 ? rank : node().rank()).shape; }

std::string ChainWriter::operand(int slot, const Window& window) {
  Window inside = window;
  const std::vector<Part>& parts = parts_of(root_of(node().sources[slot]));
  auto part = parts.begin();
  for (; part + 1 != parts.end() && inside.offset.prefill >= elements_of(part->shape).prefill; ++part)
    inside.offset = inside.offset - elements_of(part->shape);
  return view_text(part->name, part->shape, inside);
}

const std::vector<ChainWriter::Part>& ChainWriter::parts_of(int root) {
  if (!parts_.contains(root)) {
    parts_[root] = {{new_name(root), window_of(graph_[root], graph_[root].rank()).shape}};
    inputs_.push_back({root, node_});
  }
  return parts_[root];
}

/// A product that has no name goes by its weight's.
std::string ChainWriter::new_name(int tensor) {
  const ModelTensor& own = graph_[tensor];
  std::string stem = plain_name(own);
  if (stem.empty() && own.op.starts_with("MUL_MAT")) stem = plain_name(graph_[own.sources[0]]);
  if (own.op != "NONE" && stem.ends_with("_weight")) stem.resize(stem.rfind('_'));
  if (stem.empty()) stem = own.op != "NONE" ? lower_case(own.op) + "_out" : own.type[0] == 'i' ? "indices" : "input";
  if (!uses_names_) stem = "t";
  std::string name = stem;
  for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
  return name;
}

void ChainWriter::add_call(const std::string& call, const std::vector<Shape>& results, const char* second_suffix) {
  std::vector<std::string> names;
  for (const Shape& result : results) {
    const std::string second = names.empty() ? "" : names[0] + second_suffix;
    names.push_back(names.empty() || !names_.insert(second).second ? new_name(node_) : second);
    parts_[node_].push_back({names.back(), result});
  }
  lines_.emplace_back(fmt::to_string(fmt::join(names, ", ")), call);
  if (stretch_.results.contains(node_)) outputs_.insert(outputs_.end(), names.begin(), names.end());
}

void ChainWriter::add_write(const std::string& call, int slot, const Shape& result) {
  const int root = root_of(node().sources[slot]);
  if (input_at(root) == nullptr) throw Inexpressible("it writes into another node's result");
  const std::string& target = parts_[root][0].name;
  std::string name = target + "_new";
  parts_[node_] = {{names_.insert(name).second ? name : new_name(node_), result}};
  lines_.emplace_back(parts_[node_][0].name, call);
  if (std::ranges::count(outputs_, target) == 0) outputs_.push_back(target);
}

ChainWriter::Input* ChainWriter::input_at(int root) {
  const auto found = std::ranges::find(inputs_, root, &Input::root);
  return found == inputs_.end() ? nullptr : &*found;
}

bool ChainWriter::is_positive(int tensor) const {
  static const std::set<std::string> kOps = {"ABS", "EXP", "RELU", "SIGMOID", "SOFT_MAX", "SOFTPLUS", "SQR", "SQRT"};
  const int root = root_of(tensor);
  const ModelTensor& own = graph_[root];
  return std::ranges::binary_search(stretch_.nodes, root) &&
         (kOps.contains(own.op) || (own.op == "CLAMP" && own.real(0) > 0));
}

/// Back through the nodes that keep a sign, as far as the inputs.
void ChainWriter::require(int tensor, Values values) {
  const int root = root_of(tensor);
  const ModelTensor& own = graph_[root];
  if (Input* input = input_at(root)) input->values = values;
  if (input_at(root) != nullptr || is_positive(root) || own.sources[0] < 0) return;
  const int a = own.sources[0], b = own.sources[1];
  if (own.op == "MUL" || own.op == "DIV") {
    require(a, is_positive(b) ? values : Values::positive), require(b, values);
  } else {
    require(a, own.op == "NEG" || (own.op == "SCALE" && own.real(0) < 0) ? opposite(values) : values);
    if (own.op == "ADD" || own.op == "CONCAT") require(b, values);
  }
}

void ChainWriter::require_below(int slot, Size rows) {
  int root = root_of(node().sources[slot]);
  while (input_at(root) == nullptr && graph_[root].type[0] == 'i') root = root_of(graph_[root].sources[0]);
  Input* input = input_at(root);
  if (input == nullptr || graph_[root].type[0] != 'i') return;
  const Size before = input->rows.value_or(rows);
  input->rows = Size(std::min(before.decode, rows.decode), std::min(before.prefill, rows.prefill));
}

std::string ChainWriter::declaration(const Input& input) const {
  const auto& [name, own_shape] = parts_.at(input.root)[0];
  std::vector<std::string> sizes(own_shape.size());
  std::ranges::transform(own_shape, sizes.begin(), quoted_unless_number);
  std::string text = fmt::format("{} = {{ shape = [{}]", name, fmt::join(sizes, ", "));
  const std::string& type = graph_[input.root].type;
  if (type == "f16") text += R"(, type = "f16")";
  if (type[0] == 'i')
    return fmt::format(R"({}, type = "i32", range = [0, {}] }})", text,
                       quoted_unless_number(input.rows.value_or(kContextSize) - 1));
  constexpr const char* kRanges[] = {"", ", range = [0.5, 1.5]", ", range = [-1.5, -0.5]", ", range = [0, 1]"};
  return text + kRanges[static_cast<int>(input.values)] + " }";
}

bool ChainWriter::has_tokens() const {
  const auto varies = [](const auto& root) {
    return std::ranges::any_of(root.second[0].shape, [](const Size& size) { return size.decode != size.prefill; });
  };
  return std::ranges::any_of(parts_, varies);
}

std::vector<std::string> ChainWriter::calls() const {
  std::vector<std::string> names(lines_.size());
  std::ranges::transform(lines_, names.begin(), [](const auto& line) { return split(line.second, '(')[0]; });
  return names;
}

std::string ChainWriter::file(const std::string& op, const std::string& description) const {
  std::string text = fmt::format("op = \"{}\"\ndescription = \"{}\"\noutputs = [\"{}\"]\nchain = \"\"\"\n", op,
                                 description, fmt::join(outputs_, "\", \""));
  for (const auto& [names, call] : lines_) text += fmt::format("{} = {}\n", names, call);
  text += "\"\"\"\n\n[inputs]\n";
  for (const Input& input : inputs_) text += declaration(input) + "\n";
  if (has_tokens()) text += fmt::format("\n[params]\nn_tokens = 1\n\n[cases.prefill]\nn_tokens = {}\n", kPrefillTokens);
  return text;
}

int ChainWriter::node_at(int line) const {
  const int64_t call = line - kLinesBeforeChain - 1, input = call - std::ssize(lines_) - 3;
  if (call >= 0 && call < std::ssize(lines_)) return stretch_.nodes[call];
  return input >= 0 && input < std::ssize(inputs_) ? inputs_[input].first_reader : stretch_.nodes.back();
}

}  // namespace fusebench::ggml
