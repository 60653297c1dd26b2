#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/caps.hpp"
#include "core/numerics.hpp"
#include "core/step.hpp"

namespace fusebench {

/// Only a `gpu`'s times say anything about a GPU.
enum class DeviceKind { cpu, software, gpu };

/// `graph` replays recorded work between device timestamps; `eager` issues it anew, by the host's clock.
enum class Mode { graph, eager };

struct DeviceInfo {
  std::string backend;
  int index = 0;
  std::string name;
  std::string driver;
  DeviceKind kind = DeviceKind::gpu;
  int64_t memory_bytes = 0;  // the most that one allocation can hope for
  int64_t l2_bytes = 0;      // 0 where the API does not tell
  double peak_gb_per_s = 0;  // likewise
  bool has_pdl = false;      // programmatic dependent launch
  std::string uuid = {};     // of the card, as 32 hex digits; empty where the API does not tell
  std::string side = {};     // for a build that is only there to be compared with: "base" or "fusion off"
  Caps caps = {};
};

/// `host` memory is mapped, and is the fastest that the device can copy to and from.
enum class Place { device, host };

class Memory {
 public:
  virtual ~Memory() = default;
  /// Null unless the memory was allocated at `Place::host`.
  virtual std::byte* mapped() = 0;
};

struct CopyRange {
  int64_t to = 0;
  int64_t from = 0;
  int64_t bytes = 0;
};

/// Work to time: `steps` once for each of `bases`, each step waiting for the one before it.
struct Program {
  std::vector<Step> steps;
  std::vector<int64_t> bases = {0};  // added to every view's offset; multiples of 256
  std::vector<Step> prelude = {};    // runs first, at base 0, untimed
  Mode mode = Mode::graph;
  bool pdl = false;
};

/// What a backend makes of some steps.
struct KernelTrace {
  int64_t nodes = 0;                 // of its graph, without views; 0 if it makes no fusions of its own
  std::vector<std::string> kernels;  // one for each launch; empty where they cannot be seen
  bool has_fused = false;
};

/// An entry of KernelTrace::kernels. `path` says which of the kernel's forms runs, if it has several.
inline std::string name_with_path(const std::string& kernel, const std::string& path) {
  return path.empty() ? kernel : kernel + " (" + path + ")";
}

class Recording {
 public:
  virtual ~Recording() = default;
  /// The launches of one pass over the steps; empty where they cannot be observed.
  virtual std::optional<int64_t> launches() const = 0;
  /// Replays it until it runs as it will from then on.
  virtual void settle() {}
  /// Runs the program to its end, and returns the seconds that it took.
  virtual double replay() = 0;
  /// The clock behind those seconds, as result files name it. Empty for the mode's usual one.
  virtual std::optional<std::string> timing_method() const { return std::nullopt; }
  /// Why these steps cannot be recorded in `graph` mode, where running them has shown that.
  virtual std::optional<std::string> graph_obstacle() const { return std::nullopt; }
};

/// One device. It knows nothing of models, variants or statistics. Failures while running throw DeviceError.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  /// Throws Refusal, with the reason, unless these steps can run in this order.
  virtual void require_support(const std::vector<Step>& steps) = 0;
  /// What this backend's own kernel for a step is known to lose.
  virtual Numerics numerics(const Step& /*step*/) const { return {}; }
  /// Whether its top-k may choose among equal scores otherwise than by the lowest index.
  virtual bool has_own_tie_rule() const { return false; }
  /// Of steps that it supports.
  virtual std::optional<KernelTrace> trace(const std::vector<Step>& /*steps*/) { return std::nullopt; }
  /// Whether it takes steps marked `on_host` as they are.
  virtual bool runs_host_steps() const { return false; }
  /// The processes that use the device for it, if they are not this one.
  virtual std::vector<int> processes() const { return {}; }

  /// Aligned to 256 bytes. Throws Refusal when there is not enough.
  virtual std::unique_ptr<Memory> allocate(int64_t bytes, Place place) = 0;
  /// The unit in which allocate_fenced works; 0 if this device cannot fault on a stray access.
  virtual int64_t page_bytes() const { return 0; }
  /// Device memory in which any access outside `mapped`, whole pages in rising order, is a fault.
  virtual std::unique_ptr<Memory> allocate_fenced(int64_t bytes, std::span<const ByteRange> /*mapped*/) {
    return allocate(bytes, Place::device);
  }
  /// Returns when the bytes have arrived.
  virtual void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) = 0;
  /// `memory` must outlive the recording. Throws Misconduct for work that the recording cannot hold.
  virtual std::unique_ptr<Recording> record(const Program& program, Memory& memory) = 0;
};

}  // namespace fusebench
