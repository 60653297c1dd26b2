#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/params.hpp"

namespace fusebench {

constexpr int64_t kMaxSize = (int64_t{1} << 31) - 1;
/// Kernels count a tensor's elements in 32 bits, with room to round up to whole blocks.
constexpr int64_t kMaxElements = 4'000'000'000;

struct Parameter {
  enum class Kind {
    size,   // 1 to kMaxSize
    count,  // 0 to kMaxSize
    whole,  // of either sign
    flag,
    real,
    choice,
    tensor,  // the name of one of the op's
  };

  std::string name;
  Kind kind = Kind::size;
  std::optional<Value> fallback = {};  // without one, a case's name shows the parameter only where it is set
  std::vector<std::string> choices = {};
  std::string divides = {};  // the size that must be a multiple of this one

  bool is_whole() const {
    return kind == Kind::size || kind == Kind::count || kind == Kind::whole || kind == Kind::flag;
  }

  /// Throws UsageError unless the text is a legal value.
  Value parse(std::string_view text) const;
  /// `1,8,512`, where an item may also be a range: `1:4096:x2`, `8:64:+8` or `1:4`.
  std::vector<Value> parse_list(std::string_view text) const;
};

}  // namespace fusebench
