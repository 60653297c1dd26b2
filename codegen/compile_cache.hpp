// Compiled kernels, kept between runs: in $FUSEBENCH_CACHE, or else under the user's cache folder.
#pragma once

#include <optional>
#include <string>

namespace fusebench::codegen {

/// An entry holds its whole key, and a checksum. One that is damaged counts as absent.
class CacheEntry {
 public:
  /// `target` is whatever else decides the result, such as the architecture.
  CacheEntry(const std::string& target, const std::string& source);

  std::optional<std::string> read() const;
  /// A cache that cannot be written only costs time, so that is no error.
  void write(const std::string& binary) const;

 private:
  std::string key_;
  std::string path_;
};

}  // namespace fusebench::codegen
