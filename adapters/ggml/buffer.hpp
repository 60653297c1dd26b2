#pragma once

#include "adapters/ggml/library.hpp"
#include "core/backend.hpp"

namespace fusebench::ggml {

/// One ggml buffer, addressed by byte offset.
class Buffer final : public Memory {
 public:
  /// Throws Refusal when ggml cannot allocate it.
  Buffer(ggml_backend_device* device, int64_t bytes, Place place);

  std::byte* mapped() override { return place_ == Place::host ? base_ : nullptr; }

  /// Makes the bytes from `offset` on the tensor's data.
  void attach(ggml_tensor* tensor, int64_t offset);
  bool holds(const ggml_tensor* tensor) const { return fields(tensor).buffer == buffer_.get(); }
  void fill(uint8_t byte) { api().fill_buffer(buffer_.get(), byte); }

 private:
  std::unique_ptr<ggml_backend_buffer, void (*)(ggml_backend_buffer*)> buffer_;
  std::byte* base_ = nullptr;
  Place place_;
};

/// Makes the bytes from `offset` on in `owner`'s data the data of `alias` too.
void attach_inside(ggml_tensor* alias, const ggml_tensor* owner, int64_t offset = 0);

/// Each side is a Buffer, or else mapped.
void copy_bytes(Memory& to, Memory& from, const CopyRange& range);

}  // namespace fusebench::ggml
