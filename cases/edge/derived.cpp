// The edge cases that follow from an op's contract, and so need no word about any op. Each changes one thing about one
// of the op's edge_sizes(), so that a kernel which refuses a shape still meets the rest.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cases/edge/edge.hpp"
#include "cases/layout.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

using Kind = Parameter::Kind;
using Sizes = std::vector<int64_t>;

constexpr int64_t kOddSize = 3;
constexpr int64_t kMostBytes = 2 * kMiB;
/// Tokens cost least, since shaders are seldom specialised on them; each other size may mean a compilation.
const Sizes kTokenCounts = {1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 512};
const Sizes kRowWidths = {1, 31, 32, 33, 63, 65, 127, 128, 129, 257};
const Sizes kOtherSizes = {1, 32, 33};
/// Far from any default, so that even a small term such as eps shows.
constexpr std::array kScalars = {0.37, 37.0, -1.7, 0.0};
/// Slices a gibibyte apart, so that the last one's offset in elements passes 2^32.
constexpr int64_t kFarSlices = 17;

struct Pattern {
  const char* fault;
  double (*value)(double usual, Random random, int64_t index);
};

double sign_at(Random random, int64_t index) { return random.below(index, 2) == 0 ? 1 : -1; }

constexpr Pattern kPatterns[] = {
    {"signs_and_zeros",
     [](double usual, Random random, int64_t index) {
       return sign_at(random, index) * (random.fork(1).below(index, 4) == 0 ? 0 : usual);
     }},
    // On both sides of where softplus turns linear, and of where exp overflows and underflows.
    {"saturation",
     [](double, Random random, int64_t index) {
       constexpr std::array kLevels = {1.0, 12.0, 19.0, 21.0, 26.0, 45.0, 87.0, 89.0, 105.0, 500.0};
       return sign_at(random, index) * kLevels[random.fork(1).below(index, kLevels.size())];
     }},
    // Past f16's range in each direction, and short of what overflows an f32 square.
    {"huge", [](double usual, Random random, int64_t index) { return sign_at(random, index) * 1e12 * usual; }},
    {"tiny", [](double usual, Random, int64_t) { return 1e-12 * usual; }}};

class Deriver {
 public:
  Deriver(const Op& op, std::vector<Case>& cases) : op_(op), bases_(op.edge_sizes()), cases_(cases) {}

  void run() {
    for (const Parameter& parameter : op_.parameters()) {
      if (parameter.kind == Kind::size || parameter.kind == Kind::count) add_sizes(parameter);
      for (const Params& base : bases_) add_settings(parameter, base);
    }
    for (const Params& base : bases_) {
      for (const std::string& layout : layout_parameter().choices) add_layout(layout, base);
      for (const TensorSpec& input : signature(base).inputs) add_values(input, base);
    }
    // The last size has the most inputs, and the kernels with the most to assume.
    for (const TensorSpec& tensor : signature(bases_.back()).all()) {
      if (tensor.stays_dense || !tensor.inside.empty()) continue;
      add("one_misaligned", bases_.back().with({{"layout", "misaligned"}, {"only", tensor.name}}));
    }
    for (const Params& base : bases_) {
      for (const TensorSpec& tensor : signature(base).all()) add_far_apart(tensor, base);
    }
  }

 private:
  Signature signature(const Params& params) const { return op_.signature(Case(op_, "edge", params).params()); }

  /// Empty where the parameters do not fit together.
  std::optional<Case> make(const Params& params) const {
    try {
      return Case(op_, "edge", params);
    } catch (const UsageError&) {
      return std::nullopt;
    }
  }

  void add(const std::string& fault, const Params& params, Case::Tweak tweak = {}) {
    std::optional<Case> made = make(params.with({{"fault", fault}}));
    if (!made || std::ranges::count(cases_, made->params(), &Case::params) > 0) return;
    made->tweak = std::move(tweak);
    cases_.push_back(std::move(*made));
  }

  /// Only if it differs from the base, which the other cases cover.
  void add_changed(const std::string& fault, const Params& base, const Params& change) {
    const std::optional<Case> made = make(base.with(change));
    if (made && made->params() != Case(op_, "edge", base).params()) add(fault, base.with(change));
  }

  static Params sized(const Parameter& parameter, int64_t size) {
    Params change = {{parameter.name, size}};
    if (!parameter.divides.empty()) change.set(parameter.divides, size * kOddSize);
    return change;
  }

  /// Whether, with the parameter at `size`, `shows` holds of some tensor where it did not before.
  template <class Shows>
  bool controls(const Parameter& parameter, const Params& base, int64_t size, const Shows& shows) const {
    const std::optional<Case> made = make(base.with(sized(parameter, size)));
    return made && shows(op_.signature(made->params())) && !shows(signature(base));
  }

  const Sizes& sizes_for(const Parameter& parameter) const {
    constexpr int64_t kMarker = 1009;
    const auto is_on = [&](auto axis_of) {
      return controls(parameter, bases_.front(), kMarker, [&](const Signature& tensors) {
        return std::ranges::any_of(tensors.outputs, [&](const TensorSpec& output) {
          return axis_of(output) >= 0 && output.shape[axis_of(output)] == kMarker;
        });
      });
    };
    if (is_on([](const TensorSpec& output) { return output.token_axis; })) return kTokenCounts;
    return is_on([](const TensorSpec& output) { return std::ssize(output.shape) - 1; }) ? kRowWidths : kOtherSizes;
  }

  void add_sizes(const Parameter& parameter) {
    for (const Params& base : bases_) add_size(parameter, kOddSize, base);
    for (const int64_t size : sizes_for(parameter)) add_size(parameter, size, bases_[turn_++ % bases_.size()]);
  }

  /// Where the op does not take that size, a multiple may still be odd or at a boundary once the op has divided it.
  void add_size(const Parameter& parameter, int64_t size, const Params& base) {
    for (const int64_t multiple : {1, 2, 4, 8, 32}) {
      const Params change = sized(parameter, size * multiple);
      if (make(base.with(change))) return add_changed("size", base, with_room_for(change, base));
    }
  }

  /// Halves the other sizes, the largest first, while the case is slow to check.
  Params with_room_for(const Params& change, const Params& base) const {
    Params smaller = change;
    for (std::optional<Case> made = make(base.with(change)); made && op_.work(made->params()).bytes() > kMostBytes;) {
      const Params now = std::exchange(made, std::nullopt)->params();
      std::multimap<int64_t, std::string, std::greater<>> others;
      for (const Parameter& other : op_.parameters()) {
        if (other.kind == Kind::size && now.integer(other.name, 1) > 1 && !change.has(other.name))
          others.emplace(now.integer(other.name), other.name);
      }
      for (auto other = others.begin(); !made && other != others.end(); ++other) {
        if ((made = make(base.with(smaller).with({{other->second, other->first / 2}}))))
          smaller.set(other->second, other->first / 2);
      }
    }
    return smaller;
  }

  void add_settings(const Parameter& parameter, const Params& base) {
    const auto add_each = [&](const char* fault, const auto& values) {
      for (const auto& value : values) add_changed(fault, base, {{parameter.name, value}});
    };
    if (parameter.kind == Kind::real) add_each("scalar", kScalars);
    if (parameter.kind == Kind::flag) add_each("option", Sizes{0, 1});
    if (parameter.kind == Kind::count) add_each("option", Sizes{0});
    if (parameter.kind == Kind::choice && parameter.name != "overlap") add_each("option", parameter.choices);
  }

  void add_layout(const std::string& layout, Params base) {
    if (layout == "dense" || (layout == "model" && signature(base).model_rows.empty())) return;
    if (layout == "far" && base.integer("n_tokens", 1) > 1) base.set("n_tokens", kFarSlices);
    add("layout", base.with({{"layout", layout}}));
  }

  void add_far_apart(const TensorSpec& tensor, const Params& base) {
    if (tensor.shape.size() == 1 || tensor.token_axis == 0 || tensor.stays_dense || !tensor.inside.empty()) return;
    const auto is_spread = [&](const Signature& tensors) {
      return std::ranges::any_of(tensors.all(), [&](const TensorSpec& spec) {
        return spec.name == tensor.name && spec.shape[0] == kFarSlices;
      });
    };
    for (const Parameter& parameter : op_.parameters()) {
      if (parameter.kind != Kind::size || !controls(parameter, base, kFarSlices, is_spread)) continue;
      return add("wide_offsets",
                 base.with(sized(parameter, kFarSlices)).with({{"layout", "far"}, {"only", tensor.name}}));
    }
  }

  void add_values(const TensorSpec& input, const Params& base) {
    if (input.type == DType::i32) return;
    for (const Pattern& pattern : kPatterns) {
      const auto tweak = [input, &pattern](const Params&, Random random, Tensors& inputs) {
        if (!inputs.contains(input.name)) return;
        HostTensor& tensor = inputs[input.name];
        fill(tensor, [&](int64_t index) {
          const double usual = tensor.value(index);
          const double value = std::isfinite(usual) ? pattern.value(usual, random, index) : usual;
          return input.sign != 0 ? std::copysign(value, input.sign) : value;
        });
      };
      add(pattern.fault, base.with({{"only", input.name}}), tweak);
    }
  }

  const Op& op_;
  std::vector<Params> bases_;
  std::vector<Case>& cases_;
  size_t turn_ = 0;
};

}  // namespace

std::vector<Case> derived_edge_cases(const Op& op) {
  std::vector<Case> cases;
  Deriver(op, cases).run();
  return cases;
}

}  // namespace fusebench
