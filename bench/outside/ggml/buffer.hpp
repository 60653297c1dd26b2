#pragma once

#include <ggml-cpp.h>

#include "core/backend.hpp"

namespace fusebench::ggml {

/// A context for the descriptions of tensors and graphs; their data lie in a Buffer.
ggml_context_ptr new_context(size_t tensors, size_t other_bytes = 0);

/// One ggml buffer, addressed by byte offset.
class Buffer final : public Memory {
 public:
  /// Throws Refusal when ggml cannot allocate it.
  Buffer(ggml_backend_buffer_type_t type, int64_t bytes, Place place);

  std::byte* mapped() override { return place_ == Place::host ? base_ : nullptr; }

  /// Makes the bytes from `offset` on the tensor's data.
  void attach(ggml_tensor* tensor, int64_t offset);
  void fill(uint8_t byte) { ggml_backend_buffer_clear(buffer_.get(), byte); }
  void copy_from(Buffer& from, const CopyRange& range);

 private:
  ggml_backend_buffer_ptr buffer_;
  std::byte* base_ = nullptr;
  Place place_;
};

}  // namespace fusebench::ggml
