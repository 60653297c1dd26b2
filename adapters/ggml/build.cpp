#include "adapters/ggml/build.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>

#include "codegen/compile_cache.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

namespace fs = std::filesystem;

const std::string kShims = "adapters/ggml/shim/";

/// A build folder has no headers, but knows where its sources are.
std::optional<fs::path> source_folder_of(const fs::path& build) {
  constexpr std::string_view kKey = "CMAKE_HOME_DIRECTORY:INTERNAL=";
  if (std::error_code error; !fs::exists(build / "CMakeCache.txt", error)) return std::nullopt;
  for (const std::string& line : split(read_file(build / "CMakeCache.txt"), '\n')) {
    if (line.starts_with(kKey)) return fs::path(trimmed(std::string_view(line).substr(kKey.size())));
  }
  return std::nullopt;
}

/// ggml's own build keeps each backend in a folder of its own under src/.
std::vector<fs::path> folders_with_libraries(const fs::path& root) {
  std::vector<fs::path> found;
  std::error_code error;
  const auto add = [&](const fs::path& folder) {
    const auto is_ggmls = [](const fs::path& file) {
      return file.filename().string().starts_with("libggml") && file.extension() == ".so";
    };
    if (std::any_of(fs::directory_iterator(folder, error), {}, is_ggmls)) found.push_back(folder);
  };
  for (const char* name : {"lib", "lib64", "bin", "src"}) {
    add(root / name);
    for (const fs::directory_entry& below : fs::directory_iterator(root / name, error)) add(below);
  }
  return found;
}

std::optional<fs::path> find_in(const std::vector<fs::path>& folders, const std::string& file) {
  for (const fs::path& folder : folders) {
    if (std::error_code error; fs::exists(folder / file, error)) return folder / file;
  }
  return std::nullopt;
}

struct TemporaryFolder {
  TemporaryFolder() {
    if (mkdtemp(path.data()) == nullptr)
      throw Unavailable(fmt::format("cannot create {}: {}", path, std::strerror(errno)));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "fusebench-XXXXXX";
};

std::string embedded(const std::string& path) { return registry<EmbeddedFile>().at(path).text; }

std::string compile(const std::string& source, const std::set<fs::path>& header_folders) {
  const TemporaryFolder scratch;
  const fs::path root = scratch.path;
  fs::create_directories(root / kShims);
  for (const std::string& file : {source, kShims + "api.hpp"}) write_file(root / file, embedded(file));
  std::string command =
      fmt::format("cd {} && ${{CXX:-c++}} -std=c++17 -shared -fPIC -Wl,-z,lazy -w -o shim.so {} -iquote .",
                  shell_quoted(scratch.path), source);
  for (const fs::path& folder : header_folders) command += " -iquote " + shell_quoted(folder.string());
  const auto [status, messages] = run_command(command + " 2>&1");
  if (status == 0) return read_file(root / "shim.so");
  if (status == 127) throw Unavailable("the first use of a ggml needs a C++ compiler; install g++, or name one in CXX");
  const size_t error = messages.find("error");
  throw Unavailable(fmt::format("this version of fusebench does not compile against the headers in {}: {}",
                                header_folders.begin()->string(),
                                split(messages.substr(error == std::string::npos ? 0 : error), '\n').front()));
}

}  // namespace

Build::Build(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(folder, error))
    throw UsageError(fmt::format("'{}' is no folder; name a build folder or an install prefix of llama.cpp or ggml",
                                 folder.string()));
  folder_ = fs::canonical(folder);
  library_folders_ = folders_with_libraries(folder_);
  // A checkout that was moved still has its headers beside its build folder.
  const std::optional<fs::path> source = source_folder_of(folder_);
  for (const fs::path& root : source ? std::vector{*source, folder_.parent_path()} : std::vector{folder_}) {
    if (!find_in(header_folders_, "ggml.h")) header_folders_ = {root / "ggml/include", root / "include"};
  }
  library("ggml");
  if (read_file(header("ggml.h")).find("ggml_scale_bias") == std::string::npos)
    throw UsageError(fmt::format("the ggml in {} is too old; use one from August 2025 or later", folder_.string()));
}

Build Build::by_default() {
  const char* named = std::getenv("FUSEBENCH_GGML");
  const std::string_view folder = named != nullptr && *named != '\0' ? named : FUSEBENCH_DEFAULT_GGML;
  if (folder.empty()) throw Unavailable("give --ggml DIR, a build folder or an install prefix of llama.cpp or ggml");
  try {
    return Build(folder);
  } catch (const UsageError& cause) {
    throw Unavailable(fmt::format("FUSEBENCH_GGML: {}", cause.what()));
  }
}

fs::path Build::library(const std::string& name) const {
  if (const auto path = find_in(library_folders_, "lib" + name + ".so")) return *path;
  throw UsageError(
      fmt::format("{} has no lib{}.so; name the build folder or the install prefix of a finished {}, built with "
                  "BUILD_SHARED_LIBS=ON, its default",
                  folder_.string(), name, name == "llama" ? "llama.cpp" : "llama.cpp or ggml"));
}

fs::path Build::header(const std::string& file) const {
  if (const auto path = find_in(header_folders_, file)) return *path;
  throw UsageError(
      fmt::format("{} has no {}, in include/ or in the sources that it was built from; keep those, or name "
                  "what `cmake --install` makes",
                  folder_.string(), file));
}

std::string Build::shim(const std::string& name) const {
  const std::string source = kShims + name + "_shim.cpp";
  std::string key = embedded(kShims + "api.hpp") + embedded(source);
  std::set<fs::path> folders;
  for (const std::string& file : std::set<std::string>{"ggml.h", "ggml-backend.h", name + ".h"}) {
    key += read_file(header(file));
    folders.insert(header(file).parent_path());
  }
  const codegen::CacheEntry entry("shim", key);
  if (std::optional<std::string> cached = entry.read()) return *cached;
  std::string compiled = compile(source, folders);
  entry.write(compiled);
  return compiled;
}

}  // namespace fusebench::ggml
