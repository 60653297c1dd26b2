#pragma once

#include <optional>

#include "cases/case.hpp"
#include "cases/layout.hpp"

namespace fusebench {

/// A case made concrete: where its tensors lie, and the inputs for one seed.
class Problem {
 public:
  Problem(Case source, uint64_t seed);

  const Case& source() const { return source_; }
  const Params& params() const { return source_.params(); }
  const Layout& layout() const { return layout_; }

  /// Generated on first use, so that listing a case costs little.
  const Tensors& inputs() const;

  /// A step over all the op's inputs and outputs, with the named parameters as its scalars.
  Step call(std::string kernel, const std::vector<std::string>& scalars = {}) const;

 private:
  Case source_;
  uint64_t seed_;
  Layout layout_;
  mutable std::optional<Tensors> generated_;
};

}  // namespace fusebench
