// A user's finished build of llama.cpp or ggml, on disk.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fusebench::ggml {

class Build {
 public:
  /// `folder` is a build folder or an install prefix. Throws UsageError, with what it lacks.
  explicit Build(const std::filesystem::path& folder);
  /// That FUSEBENCH_GGML names, in the environment or else when fusebench was configured. Throws Unavailable.
  static Build by_default();

  const std::filesystem::path& folder() const { return folder_; }
  const std::vector<std::filesystem::path>& library_folders() const { return library_folders_; }
  /// Of "ggml" or "llama". Each throws UsageError if the build lacks it.
  std::filesystem::path library(const std::string& name) const;
  /// The shared object for that library, from the cache or the compiler. Throws Unavailable if it does not compile.
  std::string shim(const std::string& name) const;

 private:
  std::filesystem::path header(const std::string& file) const;

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> header_folders_;
  std::vector<std::filesystem::path> library_folders_;
};

}  // namespace fusebench::ggml
