#include "adapters/plugin.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <string_view>
#include <utility>

#include "cases/chain.hpp"
#include "cases/problem.hpp"
#include "codegen/kernel.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "include/fusebench/plugin.h"

#ifdef FUSEBENCH_HAS_CUDA
#include "cuda/launch.hpp"
#endif

namespace fusebench {
namespace {

static_assert(FUSEBENCH_TYPE_F32 == static_cast<int>(DType::f32) &&
              FUSEBENCH_TYPE_F16 == static_cast<int>(DType::f16) && FUSEBENCH_TYPE_I32 == static_cast<int>(DType::i32));

static_assert(FUSEBENCH_PRECISION_REDUCED == static_cast<int>(Precision::reduced) &&
              FUSEBENCH_PRECISION_BF16 == static_cast<int>(Precision::bf16));

using codegen::kWorkspace;
constexpr int32_t kFlags = FUSEBENCH_ATOMICS | FUSEBENCH_SOFTPLUS;

/// A step in the header's terms. It owns all that the structs point to.
class Call {
 public:
  Call(Step step, std::byte* base) : step_(std::move(step)) {
    const auto address = [&](const View& view) { return base != nullptr ? base + view.offset : nullptr; };
    for (const auto* operands : {&step_.inputs, &step_.outputs}) {
      for (const auto& [name, view] : *operands) {
        if (name == kWorkspace) continue;
        fusebench_tensor tensor = {name.c_str(), address(view), static_cast<int32_t>(view.type), view.rank(), {}, {}};
        std::ranges::copy(view.shape, tensor.shape);
        std::ranges::copy(view.stride, tensor.stride);
        tensors_.push_back(tensor);
        misalignments_.push_back(view.offset % 16);
      }
    }
    for (const auto& [name, value] : step_.scalars) {
      const auto* integer = std::get_if<int64_t>(&value);
      params_.push_back({name.c_str(), integer != nullptr ? static_cast<double>(*integer) : step_.scalars.real(name)});
    }
    call_ = {tensors_.data(),
             tensors_.size(),
             params_.data(),
             params_.size(),
             step_.has(kWorkspace) ? address(step_[kWorkspace]) : nullptr,
             misalignments_.data()};
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const fusebench_call* get() const { return &call_; }

 private:
  Step step_;
  std::vector<fusebench_tensor> tensors_;
  std::vector<uint8_t> misalignments_;
  std::vector<fusebench_param> params_;
  fusebench_call call_{};
};

void require_accepted(const fusebench_variant& description, const Step& step) {
  if (description.refuse == nullptr) return;
  if (const char* reason = description.refuse(Call(step, nullptr).get())) throw Refusal(printable(reason));
}

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

const fusebench_plugin& open_plugin(const std::filesystem::path& path) {
  // dlopen would look for a bare name in the system's folders, and not in this one.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw UsageError(fmt::format("it cannot be loaded: {}", dlerror()));
  void* entry = dlsym(library, "fusebench_get_plugin");
  if (entry == nullptr)
    throw UsageError("it does not define fusebench_get_plugin, as <fusebench/plugin.h> declares it");

  const fusebench_plugin* plugin = reinterpret_cast<decltype(&fusebench_get_plugin)>(entry)();
  if (plugin != nullptr && plugin->version != FUSEBENCH_PLUGIN_VERSION) {
    throw UsageError(
        fmt::format("it was built for version {} of plugin.h; rebuild it against this fusebench's version {}",
                    plugin->version, FUSEBENCH_PLUGIN_VERSION));
  }
  if (plugin == nullptr || plugin->variants == nullptr || plugin->n_variants == 0)
    throw UsageError("it has no variants");
  return *plugin;
}

const Op& op_of(const fusebench_variant& description) {
  if (description.op == nullptr || description.name == nullptr || description.launch == nullptr) {
    throw UsageError("each variant needs an op, a name and a launch function");
  }
  return find_op(description.op);
}

}  // namespace

PluginKernel::PluginKernel(const fusebench_variant& description)
    : description_(&description), op_(&op_of(description)) {
  if (!is_plain_name(description.name)) {
    throw UsageError(
        fmt::format("'{}' cannot name a variant; use letters, digits, '_', '-' and '.'", printable(description.name)));
  }
  if (static_cast<uint32_t>(description.precision & ~kFlags) > FUSEBENCH_PRECISION_BF16) {
    throw UsageError(
        fmt::format("the precision of '{}' must be FUSEBENCH_PRECISION_F32, _REDUCED or _BF16, and any of "
                    "FUSEBENCH_ATOMICS and FUSEBENCH_SOFTPLUS",
                    description.name));
  }
}

std::string PluginKernel::kernel() const { return fmt::format("{}:{}", op_->name(), description_->name); }

Variant PluginKernel::variant() const {
  const auto build = [description = description_, kernel = kernel()](const Problem& problem, Chain& chain) {
    Step step = problem.call(kernel);
    for (const auto& [name, value] : problem.params()) {
      if (!std::holds_alternative<std::string>(value)) step.scalars.set(name, value);
    }
    require_accepted(*description, step);
    const size_t bytes = description->workspace_bytes ? description->workspace_bytes(Call(step, nullptr).get()) : 0;
    if (bytes / 4 > kMaxElements) {
      throw Refusal(fmt::format("it asks for a workspace of {}", format_bytes(static_cast<double>(bytes))));
    }
    if (bytes > 0) step.outputs.push_back({kWorkspace, chain.workspace(static_cast<int64_t>(bytes))});
    chain.add(std::move(step));
  };
  const int32_t declared = description_->precision;
  const Numerics numerics = {.precision = static_cast<Precision>(declared & ~kFlags),
                             .softplus = declared & FUSEBENCH_SOFTPLUS ? SoftplusLoss::total : kUndeclared.softplus,
                             .atomics = (declared & FUSEBENCH_ATOMICS) != 0};
  return {description_->name, build, Role::user, numerics, "cuda"};
}

PluginKernel::Launch PluginKernel::bind(const Step& step, std::byte* base) const {
  return [launch = description_->launch, call = std::make_shared<const Call>(step, base)](void* stream, bool pdl) {
    return launch(call->get(), stream, pdl ? 1 : 0);
  };
}

void PluginKernel::add_planner([[maybe_unused]] cuda::Planners& planners) const {
#ifdef FUSEBENCH_HAS_CUDA
  planners[kernel()] = [self = *this](const Step& step, cuda::Plan& plan) {
    plan.has_user_code = true;
    plan.launches.emplace_back([launch = self.bind(step, plan.base)](cudaStream_t stream, bool pdl) {
      cuda::check(static_cast<cudaError_t>(launch(stream, pdl)), "launch the plug-in's kernels");
    });
  };
#endif
}

std::vector<PluginKernel> load_plugin(const std::filesystem::path& path) {
  try {
    const fusebench_plugin& plugin = open_plugin(path);
    return std::vector<PluginKernel>(plugin.variants, plugin.variants + plugin.n_variants);
  } catch (const UsageError& cause) {
    throw UsageError(fmt::format("plug-in {}: {}", path.string(), cause.what()));
  }
}

}  // namespace fusebench
