#include "adapters/installation.hpp"

#include "core/process.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;

fs::path shipped(const fs::path& from_bin, const std::string& name) {
  std::error_code error;
  const fs::path folder = fs::canonical(invocation().executable, error).parent_path();
  const fs::path installed = folder / from_bin / name;
  return fs::exists(installed, error) ? installed : folder / name;
}

}  // namespace

fs::path shipped_data(const std::string& name) { return shipped(FUSEBENCH_BIN_TO_DATA, name); }
fs::path shipped_library(const std::string& name) { return shipped(FUSEBENCH_BIN_TO_LIBRARIES, name); }

}  // namespace fusebench
