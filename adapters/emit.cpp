#include "adapters/emit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cases/chain.hpp"
#include "codegen/body.hpp"
#include "codegen/source.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

namespace fs = std::filesystem;
using codegen::Kernel;
using codegen::Schedule;
using KernelPointer = std::shared_ptr<const Kernel>;

/// Primes, so that nothing divides them by chance. A small cache may leave room only for the later pairs.
constexpr std::pair<int64_t, int64_t> kTrialBatches[] = {{509, 521}, {61, 67}, {7, 11}};

/// Null unless some variant is one generated kernel.
KernelPointer kernel_of(const Case& source, const Params& changes = {}) {
  for (const Variant& variant : source.op().variants()) {
    try {
      const Chain chain(Problem(source.with(changes), 0), variant);
      if (chain.steps().size() == 1 && chain.steps()[0].kernel == "generated") return chain.steps()[0].generated;
    } catch (const Refusal&) {
      continue;
    } catch (const UsageError&) {
      return nullptr;
    }
  }
  return nullptr;
}

/// A kernel, and the cases that it serves. A parameter is free if changing it leaves the source as it is.
struct Emission {
  KernelPointer kernel;
  Schedule schedule;
  Params fixed;
  bool serves_any_batch = false;

  Emission(const Case& source, KernelPointer own) : kernel(std::move(own)), schedule(*kernel) {
    for (const Parameter& parameter : source.op().parameters()) {
      if (!source.params().has(parameter.name)) continue;
      const bool is_free =
          parameter.kind == Parameter::Kind::real &&
          is_alike(kernel, kernel_of(source, {{parameter.name, 1.37 * source.params().real(parameter.name) + 0.11}}));
      if (!is_free && parameter.name != kernel->batch.name)
        fixed.set(parameter.name, source.params().at(parameter.name));
    }
    const codegen::Batch batch = kernel->batch;
    if (batch.name.empty()) return;
    for (const auto& [first, second] : kTrialBatches) {
      const KernelPointer general = kernel_of(source, {{batch.name, first}}),
                          other = kernel_of(source, {{batch.name, second}});
      if (!general || !other) continue;
      serves_any_batch = general->workspace_bytes == 0 && is_alike(general, other);
      if (serves_any_batch) kernel = general;
      break;
    }
    if (!serves_any_batch) fixed.set(batch.name, batch.size);
  }

  bool is_alike(const KernelPointer& a, const KernelPointer& b) const {
    const auto fits = [&](const KernelPointer& one) { return one && one->stages.size() == schedule.stages.size(); };
    return fits(a) && fits(b) && codegen::print_cuda(*a, schedule).text == codegen::print_cuda(*b, schedule).text;
  }

  std::string requirements() const {
    std::string text = "layout=dense";
    for (const auto& [name, value] : fixed) text += fmt::format(" {}={}", name, to_string(value));
    return text;
  }
};

/// As a C expression.
std::string blocks_of(const Emission& emission) {
  const Kernel& kernel = *emission.kernel;
  const std::string batch = source_name(kernel.batch.name);
  if (kernel.slabs > 0) return codegen::count_in_batches(kernel.slabs, kernel.batch, batch);
  std::vector<std::string> parts;
  for (size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    const std::string rows = codegen::count_in_batches(kernel.stages[stage].rows, kernel.batch, batch);
    const int64_t step = emission.schedule.rows_per_block(stage);
    parts.push_back(step == 1 ? rows : fmt::format("({} + {}) / {}", rows, step - 1, step));
  }
  return fmt::to_string(fmt::join(parts, " + "));
}

/// As a pragma's formula, which has no sums. Groups beyond the last stage's do nothing.
std::string groups_of(const Emission& emission) {
  const Kernel& kernel = *emission.kernel;
  if (!emission.serves_any_batch) return std::to_string(emission.schedule.blocks(kernel));
  if (kernel.slabs > 0) return codegen::count_in_batches(kernel.slabs, kernel.batch, kernel.batch.name);
  if (kernel.stages.size() == 1)
    return fmt::format("{} / {}", codegen::count_in_batches(kernel.stages[0].rows, kernel.batch, kernel.batch.name),
                       emission.schedule.rows_per_block(0));
  int64_t for_each = 0;
  for (size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    const int64_t rows = kernel.stages[stage].rows;
    for_each += ceil_div(rows % kernel.batch.size == 0 ? rows / kernel.batch.size : rows,
                         emission.schedule.rows_per_block(stage));
  }
  return fmt::format("{} * {}", kernel.batch.name, for_each);
}

std::string shader_for(const Emission& emission, const std::string& op, const std::string& selection) {
  std::string pragmas =
      fmt::format("\n#pragma fusebench threads {}\n#pragma fusebench groups {}\n#pragma fusebench requires {}\n",
                  emission.schedule.threads, groups_of(emission), emission.requirements());
  if (emission.kernel->workspace_bytes > 0)
    pragmas += fmt::format("#pragma fusebench workspace {}\n", emission.kernel->workspace_bytes);
  std::string text = codegen::print_glsl(*emission.kernel, emission.schedule, pragmas).text;
  return text.insert(
      text.find('\n') + 1,
      fmt::format("// {0}, as a shader for fusebench.\n//\n//   fusebench run {1} --shader {0}={0}.comp\n//\n", op,
                  selection));
}

std::string plugin_for(const Emission& emission, const std::string& op, const std::string& selection) {
  const Kernel& kernel = *emission.kernel;
  std::string refusals;
  for (const auto& [name, value] : emission.fixed) {
    refusals += fmt::format(
        "  if (fusebench_find_param(call, \"{0}\") != {1}) return \"it was generated for {0}={2}\";\n", name,
        std::holds_alternative<double>(value) ? fmt::format("{}", double{emission.fixed.real(name)}) : to_string(value),
        to_string(value));
  }
  std::vector<std::string> tensors, arguments;
  for (const codegen::Buffer& buffer : kernel.buffers) {
    const bool is_workspace = buffer.name == codegen::kWorkspace;
    if (!is_workspace) tensors.push_back('"' + buffer.name + '"');
    arguments.push_back(
        is_workspace ? "call->workspace"
                     : fmt::format("static_cast<{}*>(data({}))", codegen::cuda_type_of(buffer.type), tensors.back()));
  }
  for (const std::string& name : kernel.arguments)
    arguments.push_back(fmt::format("static_cast<float>(fusebench_find_param(call, \"{}\"))", name));
  std::string batch;
  if (!kernel.batch.name.empty()) {
    batch = fmt::format("  const auto {} = static_cast<unsigned>(fusebench_find_param(call, \"{}\"));\n",
                        arguments.emplace_back(source_name(kernel.batch.name)), kernel.batch.name);
  }
  using fmt::arg;
  return fmt::format(fmt::runtime(registry<EmbeddedFile>().at("adapters/emitted_plugin.cu.in").text), arg("op", op),
                     arg("selection", selection), arg("requirements", emission.requirements()),
                     arg("kernel", codegen::print_cuda(kernel, emission.schedule).text), arg("refusals", refusals),
                     arg("tensors", fmt::to_string(fmt::join(tensors, ", "))), arg("workspace", kernel.workspace_bytes),
                     arg("batch", batch), arg("blocks", blocks_of(emission)), arg("threads", emission.schedule.threads),
                     arg("function", codegen::cuda_function_name(kernel)),
                     arg("arguments", fmt::to_string(fmt::join(arguments, ",\n" + std::string(28, ' ')))));
}

std::string seal_of(std::string_view text) {
  return fmt::format("// --emit replaces this file only while it is unchanged: {:016x}\n",
                     std::hash<std::string_view>()(text));
}

void require_unedited(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return;
  const std::string text = read_file(path);
  if (text.ends_with(seal_of(text.substr(0, text.size() - std::min(text.size(), seal_of("").size()))))) return;
  throw UsageError(fmt::format("'{}' is not as --emit left it; move it away, or name another folder", path.string()));
}

}  // namespace

bool emit(const Case& source, const fs::path& folder, const std::string& selection) {
  const Case dense = source.with({{"layout", "dense"}});
  const KernelPointer kernel = source.op().graph(source.params()) ? kernel_of(dense) : nullptr;
  if (!kernel) return false;
  const Emission emission(dense, kernel);
  const std::string op = source.op().name();
  // It goes into a comment, which a line break would end.
  std::string flags = printable(selection);
  std::ranges::replace(flags, '\n', '?');
  const std::pair<fs::path, std::string> files[] = {{folder / (op + ".cu"), plugin_for(emission, op, flags) + "\n"},
                                                    {folder / (op + ".comp"), shader_for(emission, op, flags) + "\n"}};
  std::error_code error;
  fs::create_directories(folder / "fusebench", error);
  if (error) throw UsageError(fmt::format("cannot create '{}': {}", folder.string(), error.message()));
  for (const auto& [path, text] : files) require_unedited(path);
  for (const auto& [path, text] : files) write_file(path, text + seal_of(text));
  write_file(folder / "fusebench/plugin.h", registry<EmbeddedFile>().at("include/fusebench/plugin.h").text);
  return true;
}

}  // namespace fusebench
