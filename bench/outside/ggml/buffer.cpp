#include "bench/outside/ggml/buffer.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

// Memory promises this much; ggml's CPU buffers give only 64.
constexpr int64_t kAlignment = 256;

}  // namespace

ggml_context_ptr new_context(size_t tensors, size_t other_bytes) {
  const size_t bytes = tensors * ggml_tensor_overhead() + other_bytes;
  return ggml_context_ptr(ggml_init({.mem_size = bytes, .mem_buffer = nullptr, .no_alloc = true}));
}

Buffer::Buffer(ggml_backend_buffer_type_t type, int64_t bytes, Place place)
    : buffer_(ggml_backend_buft_alloc_buffer(type, bytes + kAlignment)), place_(place) {
  if (!buffer_) {
    throw Refusal(fmt::format("ggml cannot allocate {} as one {} buffer", format_bytes(static_cast<double>(bytes)),
                              ggml_backend_buft_name(type)));
  }
  auto* start = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer_.get()));
  const auto address = reinterpret_cast<intptr_t>(start);
  base_ = start + (round_up(address, kAlignment) - address);
}

void Buffer::attach(ggml_tensor* tensor, int64_t offset) {
  if (ggml_backend_tensor_alloc(buffer_.get(), tensor, base_ + offset) != GGML_STATUS_SUCCESS) {
    throw DeviceError("ggml could not place a tensor in its buffer");
  }
}

void Buffer::copy_from(Buffer& from, const CopyRange& range) {
  const ggml_context_ptr context = new_context(2);
  ggml_tensor* source = ggml_new_tensor_1d(context.get(), GGML_TYPE_I8, range.bytes);
  ggml_tensor* destination = ggml_new_tensor_1d(context.get(), GGML_TYPE_I8, range.bytes);
  from.attach(source, range.from);
  attach(destination, range.to);
  ggml_backend_tensor_copy(source, destination);
}

}  // namespace fusebench::ggml
