// What a kernel says about its own arithmetic. docs/error-bound.md has the bound that follows from each part.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fusebench {

/// From the tightest to the loosest. `reduced` is TF32 or f16 operands.
enum class Precision { f32, reduced, bf16 };

/// How much of a small step log(1 + exp(dt)) may lose: nothing, its last bits, or all of it.
enum class SoftplusLoss { none, slight, total };

struct Numerics {
  Precision precision = Precision::f32;
  SoftplusLoss softplus = SoftplusLoss::none;
  bool atomics = false;  // its sums have no fixed order, so two runs may differ

  /// Words between commas or spaces: a class, `atomics`, `softplus`. Throws UsageError for any other.
  static Numerics parse(std::string_view words);
  std::string words() const;
  /// Allows what either does.
  Numerics with(const Numerics& other) const;

  bool operator==(const Numerics&) const = default;
};

/// Where a user's kernel starts: upstream's softplus is common, and harmless at a model's steps.
constexpr Numerics kUndeclared = {.softplus = SoftplusLoss::slight};

std::string name_of(Precision precision);
std::optional<Precision> precision_named(std::string_view name);

}  // namespace fusebench
