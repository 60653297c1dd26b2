#include "adapters/ggml/buffer.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace fusebench::ggml {
namespace {

// Memory promises this much; ggml's CPU buffers give only 64.
constexpr int64_t kAlignment = 256;

void place(ggml_backend_buffer* buffer, ggml_tensor* tensor, void* address) {
  if (!api().place(buffer, tensor, address)) throw DeviceError("ggml could not place a tensor in its buffer");
}

}  // namespace

Buffer::Buffer(ggml_backend_device* device, int64_t bytes, Place place)
    : buffer_(nullptr, api().free_buffer), place_(place) {
  ggml_backend_buffer_type* type = api().buffer_type(device, place == Place::host);
  buffer_.reset(api().new_buffer(type, bytes + kAlignment));
  if (!buffer_) {
    throw Refusal(fmt::format("ggml cannot allocate {} as one {} buffer", format_bytes(static_cast<double>(bytes)),
                              api().buffer_type_name(type)));
  }
  auto* start = static_cast<std::byte*>(api().buffer_base(buffer_.get()));
  const auto address = reinterpret_cast<intptr_t>(start);
  base_ = start + (round_up(address, kAlignment) - address);
}

void Buffer::attach(ggml_tensor* tensor, int64_t offset) { place(buffer_.get(), tensor, base_ + offset); }

void attach_inside(ggml_tensor* alias, const ggml_tensor* owner, int64_t offset) {
  place(fields(owner).buffer, alias, fields(owner).data + offset);
}

void copy_bytes(Memory& to, Memory& from, const CopyRange& range) {
  const Context context(2);
  const auto bytes_of = [&](Memory& memory, int64_t offset) {
    ggml_tensor* tensor = context.make("new_tensor_4d", api().type_i8, range.bytes, 1, 1, 1);
    static_cast<Buffer&>(memory).attach(tensor, offset);
    return tensor;
  };
  if (from.mapped() != nullptr) return api().write(bytes_of(to, range.to), from.mapped() + range.from, 0, range.bytes);
  if (to.mapped() != nullptr) return api().read(bytes_of(from, range.from), to.mapped() + range.to, 0, range.bytes);
  api().copy(bytes_of(from, range.from), bytes_of(to, range.to));
}

}  // namespace fusebench::ggml
