#pragma once

#include <optional>
#include <string>

#include "bench/check/device_link.hpp"
#include "cases/problem.hpp"
#include "core/host_memory.hpp"

namespace fusebench {

/// A problem's memory as it must be before a run: the inputs in place, and poison in the outputs, the scratch, the
/// gaps of strided views and the guard bands. Between rows that lie very far apart, only their guard bands count.
class MemoryImage {
 public:
  /// `arena` is the layout's, or a chain's with its scratch.
  MemoryImage(const Layout& layout, const Arena& arena, const std::vector<View>& scratch = {});

  const Ranges& ranges() const { return ranges_; }
  void set_inputs(const Tensors& inputs);

  void upload(DeviceLink& link, Memory& memory, int64_t base = 0);
  /// These leave the rest as the last run left it.
  void upload_inputs(DeviceLink& link, Memory& memory);
  void upload_poison(DeviceLink& link, Memory& memory);

  /// Fetches the outputs.
  Tensors read_outputs(DeviceLink& link, Memory& memory, int64_t base = 0);
  /// Describes the first byte outside the outputs and the scratch that a run changed.
  std::optional<std::string> find_stray_write(DeviceLink& link, Memory& memory);

 private:
  /// Fresh pages cost more than a small check does, so a small image takes the heap's used ones.
  class Bytes {
   public:
    Bytes(int64_t bytes, int64_t touched);
    std::byte* mapped() { return sparse_ ? sparse_->mapped() : heap_.data(); }

   private:
    BulkVector<std::byte> heap_;
    std::optional<HostMemory> sparse_;
  };

  std::string describe(int64_t offset) const;

  const Layout& layout_;
  std::vector<View> scratch_;
  Ranges ranges_;
  Bytes before_;
  Bytes after_;
};

/// The bytes of an image that are really touched.
int64_t touched_bytes(const Layout& layout, const Arena& arena, const std::vector<View>& scratch = {});

}  // namespace fusebench
