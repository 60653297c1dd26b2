#include "codegen/expander.hpp"

#include <algorithm>

#include "core/registry.hpp"

namespace fusebench::codegen {
namespace {

/// One thread sums a row up to this long by itself. The error bound allows a chain of so many additions.
constexpr int64_t kShortRow = 32;
constexpr int kDeepestLoops = 2;
constexpr int64_t kMostSerialIterations = 256;
/// How much more than the stage's own elements its teams may go through, to share a row that several of them need.
constexpr int64_t kMostRepeatedWork = 4;
/// Past so many coordinates, working a tensor out anew would make the source grow without limit.
constexpr int kMostCopies = 64;

}  // namespace

Expander::Expander(const Graph& graph, const Placement& placement, Kernel& kernel, Stage& stage, int64_t length,
                   int width)
    : graph_(graph),
      placement_(placement),
      kernel_(kernel),
      stage_(stage),
      terms_(kernel),
      length_(length),
      width_(width) {
  stage.row = kernel.indices.add_variable(stage.rows);
}

Expander::Obstacles Expander::obstacles() const {
  return {obstacles_.wanted_in_memory, obstacles_.needs_single_elements || terms_.has_packed_integer()};
}

Expander::Loop Expander::column(int64_t length) {
  const int width = length % width_ == 0 ? width_ : 1;
  const auto [place, is_new] = column_of_length_.try_emplace(length);
  if (is_new) stage_.columns[place->second = indices().add_variable(length / width)] = {length / width, width};
  return {place->second, indices().of(place->second) * width + (width > 1 ? indices().of(kernel_.lane) : Index())};
}

std::pair<Coordinates, int> Expander::own_element(const Dims& shape) {
  const int64_t length = product(shape) / stage_.rows / std::max<int64_t>(kernel_.slabs, 1);
  const Index row = (kernel_.slabs > 0 ? indices().of(kernel_.slab) * stage_.rows : Index()) + indices().of(stage_.row);
  const Loop loop = column(length);
  return {indices().unflatten(row * length + loop.index, shape), loop.variable};
}

Variables Expander::variables_of_row(const Coordinates& at) const {
  Variables all;
  for (size_t axis = 0; axis + 1 < at.size(); ++axis) all.merge(kernel_.indices.variables_of(at[axis]));
  return all;
}

bool Expander::can_share_row(const Ref& ref, const Coordinates& at) const {
  const int64_t rows = stage_.rows * std::max<int64_t>(kernel_.slabs, 1);
  const auto is_teams = [&](int variable) { return variable == stage_.row || variable == kernel_.slab; };
  return std::ranges::all_of(variables_of_row(at), is_teams) &&
         rows <= kMostRepeatedWork * std::max(rows * length_, ref.elements()) / ref.shape().back();
}

Expander::Loop Expander::serial_loop(int64_t length, const Coordinates& at) {
  int depth = 1;
  for (const Index& index : at) {
    for (const int variable : indices().variables_of(index)) {
      if (depth_of_serial_.contains(variable)) depth = std::max(depth, depth_of_serial_[variable] + 1);
    }
  }
  const auto [place, is_new] = serial_of_depth_and_length_.try_emplace({depth, length});
  if (is_new) depth_of_serial_[place->second = indices().add_variable(length)] = depth;
  return {place->second, indices().of(place->second)};
}

std::optional<Expander::Loop> Expander::loop_along(const Ref& ref, const Coordinates& at) {
  const int64_t length = ref.shape().back();
  if ((length > kShortRow || length == length_) && can_share_row(ref, at)) return column(length);
  if (length > kShortRow) return std::nullopt;
  const Loop loop = serial_loop(length, with_last(at, 0));
  int64_t iterations = length;
  for (const int variable : variables_of_row(at))
    iterations *= depth_of_serial_.contains(variable) ? indices()[variable].size : 1;
  if (depth_of_serial_[loop.variable] > kDeepestLoops || iterations > kMostSerialIterations) return std::nullopt;
  return loop;
}

std::optional<Expander::Loop> Expander::own_column(const Ref& ref, const Coordinates& at) {
  if (!can_share_row(ref, at)) return std::nullopt;
  const Loop loop = column(ref.shape().back());
  if (loop.index != at.back()) return std::nullopt;
  obstacles_.needs_single_elements |= stage_.columns[loop.variable].width > 1;
  return loop;
}

int Expander::reduce(Term::Kind kind, const Loop& loop, int body) {
  const auto shared = stage_.columns.find(loop.variable);
  stage_.reduces_columns |= shared != stage_.columns.end();
  return terms_.reduce(kind, loop.variable, shared == stage_.columns.end() ? nullptr : &shared->second, body);
}

int Expander::scalar(const Graph::Node& node, const std::string& name) {
  const auto parameter = node.parameters.find(name);
  return parameter != node.parameters.end() ? terms_.argument(parameter->second)
                                            : terms_.constant(node.scalars.real(name));
}

int Expander::choose(const Index& index, int64_t limit, const std::function<int()>& if_below,
                     const std::function<int()>& otherwise) {
  const Index flag = limit > 0 ? indices().divide(index, limit) : Index(1);
  if (flag.constant > 0) return otherwise();
  if (flag.is_constant()) return if_below();
  return terms_.apply("choose", {terms_.position(flag), if_below(), otherwise()});
}

Access Expander::access(const Place& place, const Index& flat, int storage, bool writes) {
  auto buffer = std::ranges::find(kernel_.buffers, place.buffer, &Buffer::name);
  if (buffer == kernel_.buffers.end())
    buffer = kernel_.buffers.insert(buffer, {place.buffer, place.view.type, place.misalignment});
  buffer->is_written |= writes;
  if (storage >= 0) touches_.push_back({storage, flat, writes});
  const Index offset = place.view.is_dense()
                           ? flat + place.view.offset / size_of(place.view.type)
                           : indices().offset_in(place.view, indices().unflatten(flat, place.view.shape));
  return {static_cast<int>(buffer - kernel_.buffers.begin()), place.view.type, offset};
}

int Expander::read(const Ref& ref, const Coordinates& at) { return element(ref.tensor, ref.element(indices(), at)); }

int Expander::read_repeated(const Ref& ref, const Coordinates& at) {
  Coordinates own(ref.rank());
  for (size_t back = 1; back <= std::min(own.size(), at.size()); ++back)
    own.end()[-back] = indices().modulo(at.end()[-back], ref.shape().end()[-back]);
  return read(ref, own);
}

int Expander::element(int id, const Index& flat) {
  if (const auto found = known_.find({id, flat}); found != known_.end()) return found->second;
  const Graph::Tensor& tensor = graph_.tensors[id];
  int term = -1;
  if (!placement_.inlined.contains(id)) {
    term = terms_.load(access(placement_.places.at(id), flat, tensor.storage, false));
  } else if (const auto earlier = placement_.copies.find(id);
             ++copies_[id] + (earlier == placement_.copies.end() ? 0 : earlier->second) > kMostCopies) {
    obstacles_.wanted_in_memory.insert(id);
    return terms_.converted(terms_.constant(0), tensor.type);
  } else {
    term = compute(graph_.nodes[tensor.node], indices().unflatten(flat, tensor.shape));
  }
  terms_.name_unnamed(term, tensor.name);
  return known_[{id, flat}] = term;
}

int Expander::compute(const Graph::Node& node, const Coordinates& at) {
  const std::optional<int> term = registry<Rule>().at(node.kernel)(*this, node, at);
  if (!term) obstacles_.wanted_in_memory.insert(node.result());
  return terms_.converted(term ? *term : terms_.constant(0), graph_.tensors[node.result()].type);
}

void Expander::add_store(Store store) {
  // Storing rounds anyway.
  if (store.to.type == DType::f16 && terms_[store.value].name == "round_to_half" &&
      terms_[store.value].kind == Term::Kind::apply)
    store.value = terms_[store.value].operands[0];
  stage_.stores.push_back(std::move(store));
}

void Expander::store(const Ref& source, const Place& place) {
  const auto [at, column] = own_element(source.shape());
  const Index flat = indices().offset_in(View::dense(source.type(), source.shape()), at);
  add_store({.to = access(place, flat, -1, true), .value = read(source, at), .column = column});
}

void Expander::store(const Graph::Node& node) {
  if (node.kernel == "argsort") return store_order(node);
  const Graph::Tensor& tensor = graph_.tensors[node.result()];
  const Ref whole = node.target.value_or(graph_.whole(node.result()));
  const Ref* rows = node.target ? node.find("index") : nullptr;
  auto [at, column] = own_element(rows ? node["src"].shape() : whole.shape());
  const int value =
      node.target ? compute(node, at) : known_[{node.result(), whole.element(indices(), at)}] = compute(node, at);
  if (!node.target) terms_.name_unnamed(value, tensor.name);
  if (rows) {
    const int row = read_repeated(*rows, Coordinates(at.begin(), at.end() - 1));
    at.end()[-2] = terms_.as_index(row, whole.shape().end()[-2]);
  }
  add_store({.to = access(placement_.places.at(node.result()), whole.element(indices(), at), tensor.storage, true),
             .value = value,
             .column = column});
}

/// Each candidate counts those that come before it, and writes its own number at that place.
void Expander::store_order(const Graph::Node& node) {
  const Ref& scores = node["src"];
  const Ref* among = node.find("among");
  const Dims& shape = (among ? *among : scores).shape();
  const auto [at, column] = own_element(shape);
  const auto candidate = [&, &at = at](const Index& place) {
    const int id = among ? read(*among, with_last(at, place)) : terms_.converted(terms_.position(place), DType::i32);
    const int score = read(scores, with_last(at, among ? terms_.as_index(id, scores.shape().back()) : place));
    return std::pair(node.scalars.text("order") == "asc" ? terms_.apply("neg", {score}) : score, id);
  };
  const Loop others = serial_loop(shape.back(), at);
  const auto [other_score, other_id] = candidate(others.index);
  const auto [score, id] = candidate(at.back());
  const int rank = terms_.rank(others.variable, {other_score, other_id, score, id}, at.back());

  const Ref result = graph_.whole(node.result());
  const int64_t kept = result.shape().back();
  const Index flat = result.element(indices(), with_last(at, terms_.as_index(rank, kept)));
  add_store({access(placement_.places.at(node.result()), flat, node.result(), true), id, column, rank, kept});
}

}  // namespace fusebench::codegen
