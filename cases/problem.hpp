#pragma once

#include <memory>

#include "cases/case.hpp"
#include "cases/layout.hpp"

namespace fusebench {

/// A case made concrete: where its tensors lie, and the inputs for one seed.
class Problem {
 public:
  Problem(Case source, uint64_t seed);

  const Case& source() const { return source_; }
  const Params& params() const { return source_.params(); }
  uint64_t seed() const { return seed_; }
  const Layout& layout() const { return layout_; }

  /// Generated on first use, so that listing a case costs little.
  const Tensors& inputs() const;

  /// The same problem on other values. A tensor file's are generated ones.
  Problem with_other_values() const;
  /// The same values, in buffers that each end at an unmapped page.
  Problem fenced(int64_t page_bytes) const;

  /// A step over all the op's inputs and outputs, with the named parameters as its scalars.
  Step call(std::string kernel, const std::vector<std::string>& scalars = {}) const;

 private:
  Case source_;
  uint64_t seed_;
  Layout layout_;
  std::shared_ptr<Tensors> generated_ = std::make_shared<Tensors>();
};

}  // namespace fusebench
