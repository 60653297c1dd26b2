#pragma once

#include "core/backend.hpp"

namespace fusebench::cuda {

/// These work on the current device, and throw Refusal when there is not enough.
std::unique_ptr<Memory> allocate(int64_t bytes, Place place);
std::unique_ptr<Memory> allocate_fenced(int device, int64_t bytes, std::span<const ByteRange> mapped);

/// The unit in which the device maps memory; 0 if it cannot leave holes.
int64_t page_bytes(int device);
/// For memory from either function.
std::byte* address_of(Memory& memory);

}  // namespace fusebench::cuda
