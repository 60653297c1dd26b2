#include "adapters/python/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "adapters/python/interpreter.hpp"
#include "cases/chain.hpp"
#include "cases/problem.hpp"
#include "core/errors.hpp"
#include "core/json.hpp"
#include "core/output.hpp"
#include "core/text.hpp"

#ifdef FUSEBENCH_HAS_CUDA
#include "cuda/launch.hpp"
#endif

namespace fusebench::python {
namespace {

using Names = std::vector<std::string>;

/// Throws what Python reports.
Json accepted(const char* text) {
  Json reply = text != nullptr ? Json::parse(text) : Json::object();
  if (reply.contains("refusal")) throw Refusal(printable(reply["refusal"].get<std::string>()));
  if (reply.contains("error")) throw Misconduct(printable(reply["error"].get<std::string>()));
  return reply;
}

Json ask(const Json& request) { return accepted(interpreter().ask(compact(request).c_str())); }

Json describe(const std::vector<Operand>& operands, uintptr_t base) {
  Json tensors = Json::object();
  for (const auto& [name, view] : operands) {
    tensors[name] = {{"address", base + view.offset},
                     {"is_float", view.type != DType::i32},
                     {"bits", 8 * size_of(view.type)},
                     {"shape", view.shape},
                     {"strides", view.stride}};
  }
  return tensors;
}

Json describe(const Step& step, uintptr_t base) {
  Json call = {{"inputs", describe(step.inputs, base)},
               {"outputs", describe(step.outputs, base)},
               {"scalars", Json::object()},
               {"reals", Json::object()}};
  for (const auto& [name, value] : step.scalars) {
    // JSON has no infinity.
    if (std::holds_alternative<double>(value)) call["reals"][name] = fmt::to_string(double{step.scalars.real(name)});
    if (const auto* whole = std::get_if<int64_t>(&value)) call["scalars"][name] = *whole;
    if (const auto* word = std::get_if<std::string>(&value)) call["scalars"][name] = *word;
  }
  return call;
}

/// Python's side of a bound call, for as long as any of its stages is held.
struct Handle {
  explicit Handle(int64_t number) : number(number) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { interpreter().advance(number, Stage::release, nullptr); }

  int64_t number;
};

StagedCall bind(const Json& place, const Step& step, std::byte* base, int device) {
  const Json request = {
      {"bind", place}, {"device", device}, {"call", describe(step, reinterpret_cast<uintptr_t>(base))}};
  const auto handle = std::make_shared<Handle>(ask(request)["call"].get<int64_t>());
  const auto stage = [&](Stage which) {
    return [handle, which](void* stream) {
      if (const char* failure = interpreter().advance(handle->number, which, stream)) accepted(failure);
    };
  };
  return {stage(Stage::prepare), stage(Stage::run), stage(Stage::finish)};
}

void require_known(const Names& arguments, const Op& op) {
  const std::set<std::string> tensors = op.tensor_names();
  Names known(tensors.begin(), tensors.end());
  for (const Parameter& parameter : op.all_parameters()) known.push_back(parameter.name);
  for (const std::string& name : arguments) {
    if (name == "stream" || std::ranges::count(known, name) > 0) continue;
    throw UsageError(fmt::format("its argument '{}' is none of {}'s tensors and parameters ({}){}", name, op.name(),
                                 fmt::join(known, ", "), did_you_mean(name, known)));
  }
}

std::string step_name(const Op& op, const std::string& variant) { return op.name() + ":" + variant; }

Kernel kernel_of(const Json& found) {
  const Op& op = find_op(found["op"].get<std::string>());
  require_known(found["required"], op);
  const auto build = [name = step_name(op, found["name"]), named = found["named"].get<Names>(),
                      tensors = op.tensor_names(),
                      takes_all = found["takes_all"].get<bool>()](const Problem& problem, Chain& chain) {
    Step step = problem.call(name);
    // The flag that says whether a case has an optional tensor bears that tensor's name.
    for (const auto& [key, value] : problem.params()) {
      if (!tensors.contains(key)) step.scalars.set(key, value);
    }
    for (const Operand& input : step.inputs) {
      if (!takes_all && std::ranges::count(named, input.name) == 0)
        throw Refusal(fmt::format("the function has no argument for this case's input '{}'", input.name));
    }
    chain.add(std::move(step));
  };
  const Numerics numerics = Numerics::parse(found["precision"].get<std::string>()).with(kUndeclared);
  return {&op,
          {found["name"], build, Role::user, numerics, found["backend"], found["version"], found["preparation"]},
          [place = found["place"]](const Step& step, std::byte* base, int device) {
            return python::bind(place, step, base, device);
          }};
}

}  // namespace

void Kernel::add_to(BackendOptions& backends) const {
  const std::string name = step_name(*op, variant.name);
  if (variant.backend == "cpu") backends.cpu_binders[name] = bind;
#ifdef FUSEBENCH_HAS_CUDA
  if (variant.backend != "cuda") return;
  // Triton and torch.compile compile anew for other sizes, strides and alignments.
  constexpr int64_t kAlignment = 256;
  const auto rehearsals = std::make_shared<std::map<std::string, std::shared_ptr<cuda::Rehearsal>>>();
  backends.cuda_planners[name] = [bind = bind, rehearsals](Step step, cuda::Plan& plan) {
    if (plan.base == nullptr) return;
    int device = 0;
    cuda::check(cudaGetDevice(&device), "find the device");
    const StagedCall call = bind(step, plan.base, device);
    const auto launch = [](const StagedCall::Stage& stage) {
      return [stage](cudaStream_t stream, bool /*pdl*/) { stage(stream); };
    };
    plan.before.emplace_back(launch(call.prepare));
    plan.launches.emplace_back(launch(call.run));
    plan.after.emplace_back(launch(call.finish));
    plan.has_user_code = true;
    for (auto* operands : {&step.inputs, &step.outputs}) {
      for (Operand& operand : *operands) operand.view.offset %= kAlignment;
    }
    std::shared_ptr<cuda::Rehearsal>& rehearsal = (*rehearsals)[compact({device, describe(step, 0)})];
    plan.rehearsal = rehearsal ? rehearsal : rehearsal = std::make_shared<cuda::Rehearsal>();
  };
#endif
}

std::vector<Kernel> load_kernels(const std::vector<std::string>& paths, double timeout_seconds) {
  const Json files = ask({{"describe", paths}, {"timeout", timeout_seconds}})["files"];
  std::vector<Kernel> kernels;
  for (const Json& file : files) {
    const std::string path = file["path"];
    if (file.contains("error")) throw UsageError(path + ": " + file["error"].get<std::string>());
    if (file.contains("refusal")) warn(fmt::format("{} is left out: {}", path, file["refusal"].get<std::string>()));
    for (const Json& found : file.value("kernels", Json::array())) {
      try {
        kernels.push_back(kernel_of(found));
      } catch (const UsageError& cause) {
        throw UsageError(fmt::format("{}: {}: {}", path, found["name"].get<std::string>(), cause.what()));
      }
    }
  }
  if (kernels.empty()) throw Unavailable("no file of --python can run here");
  return kernels;
}

}  // namespace fusebench::python
