#include "cuda/memory.hpp"

#include <fmt/format.h>

#include <bit>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "cuda/driver.hpp"

namespace fusebench::cuda {
namespace {

Refusal out_of_memory(int64_t bytes, Place place) {
  return Refusal(fmt::format("needs {} of {} memory", format_bytes(bytes), place == Place::host ? "pinned" : "device"));
}

CUmemAllocationProp on_device(int device) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  return properties;
}

struct Addressable : Memory {
  void* data = nullptr;
};

class PlainMemory final : public Addressable {
 public:
  PlainMemory(int64_t bytes, Place place) : place_(place) {
    const cudaError_t status = place == Place::host ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw out_of_memory(bytes, place);
    }
    check(status, "allocate memory");
  }
  PlainMemory(const PlainMemory&) = delete;
  PlainMemory& operator=(const PlainMemory&) = delete;
  ~PlainMemory() override { place_ == Place::host ? cudaFreeHost(data) : cudaFree(data); }

  std::byte* mapped() override { return place_ == Place::host ? address_of(*this) : nullptr; }

 private:
  Place place_;
};

/// A range of addresses with memory behind only some of it.
class FencedMemory final : public Addressable {
 public:
  explicit FencedMemory(int64_t bytes) : bytes_(bytes) {
    require(FUSEBENCH_DRIVER(cuMemAddressReserve)(&start_, bytes, 0, 0, 0));
    data = std::bit_cast<void*>(start_);
  }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory() override {
    for (const ByteRange& range : mapped_) unmap_(start_ + range.begin, range.size());
    free_(start_, bytes_);
  }

  std::byte* mapped() override { return nullptr; }

  void map(int device, ByteRange range) {
    const CUmemAllocationProp properties = on_device(device);
    CUmemGenericAllocationHandle pages = 0;
    require(FUSEBENCH_DRIVER(cuMemCreate)(&pages, range.size(), &properties, 0));
    const CUresult status = FUSEBENCH_DRIVER(cuMemMap)(start_ + range.begin, range.size(), 0, pages, 0);
    FUSEBENCH_DRIVER(cuMemRelease)(pages);  // the mapping keeps them
    require(status);
    mapped_.push_back(range);
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    require(FUSEBENCH_DRIVER(cuMemSetAccess)(start_ + range.begin, range.size(), &access, 1));
  }

 private:
  void require(CUresult status) const {
    if (status == CUDA_ERROR_OUT_OF_MEMORY) throw out_of_memory(bytes_, Place::device);
    if (status != CUDA_SUCCESS)
      throw DeviceError(fmt::format("CUDA could not map memory: error {}", static_cast<int>(status)));
  }

  // Found beforehand, since after a fault the runtime finds nothing.
  decltype(cuMemUnmap)* unmap_ = FUSEBENCH_DRIVER(cuMemUnmap);
  decltype(cuMemAddressFree)* free_ = FUSEBENCH_DRIVER(cuMemAddressFree);
  int64_t bytes_;
  CUdeviceptr start_ = 0;
  std::vector<ByteRange> mapped_;
};

}  // namespace

std::unique_ptr<Memory> allocate(int64_t bytes, Place place) { return std::make_unique<PlainMemory>(bytes, place); }

std::unique_ptr<Memory> allocate_fenced(int device, int64_t bytes, std::span<const ByteRange> mapped) {
  auto memory = std::make_unique<FencedMemory>(bytes);
  for (const ByteRange& range : mapped) memory->map(device, range);
  return memory;
}

int64_t page_bytes(int device) {
  const CUmemAllocationProp properties = on_device(device);
  size_t bytes = 0;
  const CUresult status =
      FUSEBENCH_DRIVER(cuMemGetAllocationGranularity)(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  return status == CUDA_SUCCESS ? static_cast<int64_t>(bytes) : 0;
}

std::byte* address_of(Memory& memory) { return static_cast<std::byte*>(static_cast<Addressable&>(memory).data); }

}  // namespace fusebench::cuda
