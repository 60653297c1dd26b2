// What a kernel takes, said once for all backends. core/kernels/ has the declarations.
#pragma once

#include <optional>

#include "core/registry.hpp"
#include "core/step.hpp"

namespace fusebench {

enum class Types { f32, f16, floats, i32, any };

struct OperandSpec {
  std::string name;
  /// Numbers or letters between commas; a letter stands for the same size throughout a step. `...` is any leading axes,
  /// likewise the same throughout, and `*` is any shape that the kernel's `check` accepts.
  std::string axes;
  Types types = Types::f32;
  bool is_optional = false;
  std::string indexes = {};  // the letter whose size its values must stay below
};

constexpr bool kOptional = true;

struct ScalarSpec {
  enum class Kind { real, whole, word };

  std::string name;
  Kind kind = Kind::real;
  std::optional<Value> fallback = {};
  std::vector<std::string> words = {};
};

struct KernelSpec {
  std::string does;
  std::vector<OperandSpec> inputs;
  std::vector<OperandSpec> outputs;
  std::vector<ScalarSpec> scalars = {};
  /// Whether a chain file may call it by this name.
  bool is_call = true;
  /// For what letters cannot say. Throws UsageError.
  void (*check)(const Step&) = nullptr;
  /// Whether the backends have a kernel of their own for this step; the generator serves the others. Null is always.
  bool (*is_built_in)(const Step&) = nullptr;
  /// The kernel's reference is that of this one.
  std::string same_as = {};
  bool is_harness = false;
};

/// For KernelSpec::is_built_in.
inline bool never(const Step& /*step*/) { return false; }

/// Null for a kernel that is a user's or the generator's.
const KernelSpec* find_kernel(std::string_view name);

/// Whether the checker or the timer needs it for itself. These measure the device as it is, so no cap applies to them.
bool is_harness_kernel(std::string_view name);

/// The sizes that a step gives to its kernel's letters.
class Letters {
 public:
  /// Throws UsageError, with the cause, unless the step's operands fit the declaration. It may lack its outputs.
  Letters(const KernelSpec& spec, const Step& step);
  /// For a letter that only outputs have.
  void set(const std::string& letter, int64_t size) { sizes_[letter] = {size}; }
  bool has(const std::string& letter) const { return sizes_.contains(letter); }
  /// Of an operand whose letters are all known.
  Dims shape_of(std::string_view axes) const;

 private:
  void bind(const OperandSpec& operand, const Step& step);

  std::map<std::string, Dims> sizes_;
};

/// Throws UsageError unless the whole step is as declared. Fills in the scalars that have defaults.
void check_step(const KernelSpec& spec, Step& step);

/// Every declaration, as the table in docs/kernels.md.
std::string describe_kernels();

}  // namespace fusebench
