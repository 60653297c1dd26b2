#include "bench/check/host_fallback.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "bench/check/device_link.hpp"
#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "reference/cpu/backend.hpp"

namespace fusebench {
namespace {

constexpr int64_t kMaxPinnedBytes = 4 * kGiB;

/// A step moved into a compact mirror of the memory that it touches.
struct HostStep {
  Step step;
  std::vector<CopyRange> downloads;
  std::vector<CopyRange> uploads;
  int64_t bytes = 0;

  explicit HostStep(Step on_device) : step(std::move(on_device)) {
    Ranges read;
    Ranges all;
    for (const Operand& input : step.inputs) read.push_back(input.view.extent());
    for (const Operand& output : step.outputs) {
      // An output with gaps is fetched too, so that sending it back leaves them as they were.
      (output.view.is_dense() ? all : read).push_back(output.view.extent());
    }
    all.insert(all.end(), read.begin(), read.end());

    std::vector<CopyRange> places;
    for (const ByteRange& range : merged(all)) {
      places.push_back({bytes, range.begin, range.size()});
      bytes = round_up(bytes + range.size(), 64);
    }
    const auto mirrored = [&](int64_t offset) {
      const CopyRange& place = *std::prev(std::ranges::upper_bound(places, offset, {}, &CopyRange::from));
      return place.to + offset - place.from;
    };
    for (const ByteRange& range : merged(read)) downloads.push_back({mirrored(range.begin), range.begin, range.size()});
    for (const auto& [name, view] : step.outputs)
      uploads.push_back({view.offset, mirrored(view.offset), view.extent().size()});
    for (auto* operands : {&step.inputs, &step.outputs}) {
      for (Operand& operand : *operands) operand.view.offset = mirrored(operand.view.offset);
    }
  }
};

class FallbackRecording final : public Recording {
 public:
  FallbackRecording(Backend& backend, const Program& program, Memory& memory) : backend_(backend), memory_(memory) {
    if (!program.prelude.empty()) prelude_ = backend.record({.steps = program.prelude, .mode = Mode::eager}, memory);
    int64_t mirror_bytes = 0;
    for (const int64_t base : program.bases) {
      launches_ = 0;
      for (auto step = program.steps.begin(); step != program.steps.end();) {
        if (step->on_host) {
          mirror_bytes = std::max(mirror_bytes, add_host_step(HostStep((step++)->shifted(base))));
          continue;
        }
        const auto end = std::find_if(step, program.steps.end(), std::mem_fn(&Step::on_host));
        add_device_steps(
            {.steps = {std::exchange(step, end), end}, .bases = {base}, .mode = Mode::eager, .pdl = program.pdl});
      }
    }
    mirror_ = backend.allocate(mirror_bytes, Place::host);
  }

  std::optional<int64_t> launches() const override { return launches_; }

  double replay() override {
    if (prelude_) prelude_->replay();
    const Stopwatch stopwatch;
    for (const auto& stage : stages_) stage();
    return stopwatch.seconds();
  }

 private:
  int64_t add_host_step(const HostStep& host) {
    stages_.emplace_back([this, host, &kernel = cpu::bundled_kernel(host.step.kernel)] {
      backend_.copy(*mirror_, memory_, host.downloads);
      kernel(host.step, mirror_->mapped());
      backend_.copy(memory_, *mirror_, host.uploads);
    });
    return host.bytes;
  }

  void add_device_steps(const Program& part) {
    const std::shared_ptr<Recording> recording = backend_.record(part, memory_);
    const std::optional<int64_t> more = recording->launches();
    launches_ = launches_ && more ? std::optional(*launches_ + *more) : std::nullopt;
    stages_.emplace_back([recording] { recording->replay(); });
  }

  Backend& backend_;
  Memory& memory_;
  std::unique_ptr<Memory> mirror_;
  std::unique_ptr<Recording> prelude_;
  std::vector<std::function<void()>> stages_;
  std::optional<int64_t> launches_;
};

}  // namespace

void require_fallback_support(Backend& backend, const std::vector<Step>& steps) {
  if (backend.device().kind == DeviceKind::cpu) throw OutsideDomain("this device is the host already");
  for (const Step& step : steps) {
    if (!step.on_host) {
      backend.require_support({step});
    } else if (const int64_t bytes = HostStep(step).bytes; bytes > kMaxPinnedBytes) {
      throw Refusal("needs " + format_bytes(bytes) + " of pinned host memory");
    }
  }
}

std::unique_ptr<Recording> record_with_fallback(Backend& backend, const Program& program, Memory& memory) {
  return std::make_unique<FallbackRecording>(backend, program, memory);
}

}  // namespace fusebench
