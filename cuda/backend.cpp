#include "cuda/backend.hpp"

#include <fmt/format.h>

#include <fstream>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "cuda/generated.hpp"
#include "cuda/memory.hpp"
#include "cuda/recording.hpp"

namespace fusebench::cuda {
namespace {

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "query the device");
  return value;
}

std::string driver_description() {
  int version = 0;
  cudaDriverGetVersion(&version);
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return fmt::format("NVIDIA {}{}CUDA {}.{}", release, release.empty() ? "" : ", ", version / 1000,
                     version % 1000 / 10);
}

std::string uuid_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "query the device");
  std::string digits;
  for (const char byte : properties.uuid.bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

void append(std::vector<Launch>& to, const std::vector<Launch>& more) { to.insert(to.end(), more.begin(), more.end()); }

class CudaBackend final : public Backend {
 public:
  CudaBackend(DeviceInfo device, const Planners& extra) : device_(std::move(device)), planners_(registry<Planner>()) {
    planners_.insert(extra.begin(), extra.end());
    select();
    gpu_ = {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, device_.index),
            .architecture = compiled_architecture(),
            .max_shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device_.index),
            .l2_bytes = device_.l2_bytes};
    gpu_.has_wgmma = gpu_.architecture == 90 && attribute(cudaDevAttrComputeCapabilityMajor, device_.index) == 9;
    // Older code has no wait in it, whatever the chip.
    device_.has_pdl &= gpu_.architecture >= kFirstArchitectureWithPdl;
    device_.uuid = uuid_of(device_.index);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream);
  }

  const DeviceInfo& device() const override { return device_; }

  void require_support(const std::vector<Step>& steps) override { plan(steps, nullptr); }

  std::optional<KernelTrace> trace(const std::vector<Step>& steps) override {
    KernelTrace trace;
    for (const Step& step : steps) {
      if (step.on_host) continue;
      const std::vector<Grid> grids = plan({step}, nullptr).grids;
      if (grids.empty()) trace.kernels.push_back(step.kernel);
      for (const Grid& grid : grids) trace.kernels.push_back(name_with_path(step.kernel, grid.path));
    }
    return trace;
  }

  std::unique_ptr<Memory> allocate(int64_t bytes, Place place) override {
    select();
    return cuda::allocate(bytes, place);
  }

  int64_t page_bytes() const override { return cuda::page_bytes(device_.index); }

  std::unique_ptr<Memory> allocate_fenced(int64_t bytes, std::span<const ByteRange> mapped) override {
    select();
    return cuda::allocate_fenced(device_.index, bytes, mapped);
  }

  void copy(Memory& to, Memory& from, std::span<const CopyRange> ranges) override {
    for (const CopyRange& range : ranges) {
      check(cudaMemcpyAsync(address_of(to) + range.to, address_of(from) + range.from, range.bytes, cudaMemcpyDefault,
                            stream_.get()),
            "start a copy");
    }
    check(cudaStreamSynchronize(stream_.get()), "copy");
  }

  std::unique_ptr<Recording> record(const Program& program, Memory& memory) override {
    std::byte* start = address_of(memory);
    std::map<int64_t, Plan> passes;
    for (const int64_t base : program.bases) {
      if (!passes.contains(base)) passes.emplace(base, plan(program.steps, start + base));
    }
    const Plan prelude = plan(program.prelude, start);
    Schedule schedule{.first = passes.at(program.bases.front()),
                      .before = prelude.before,
                      .prelude = prelude.launches,
                      .pdl = program.pdl && device_.has_pdl};
    for (const auto& [base, pass] : passes) append(schedule.before, pass.before), append(schedule.after, pass.after);
    for (const int64_t base : program.bases) append(schedule.timed, passes.at(base).launches);
    return cuda::record(std::move(schedule), program.mode, stream_.get());
  }

 private:
  void select() const { check(cudaSetDevice(device_.index), "open the device"); }

  Plan plan(const std::vector<Step>& steps, std::byte* base) {
    select();
    Plan result{gpu_, base};
    for (const Step& step : steps) {
      if (step.generated) {
        generated_.plan(step, result);
        continue;
      }
      const auto planner = planners_.find(step.kernel);
      if (planner == planners_.end()) throw Refusal("the cuda backend has no kernel " + step.kernel);
      result.gpu = is_harness_kernel(step.kernel) ? gpu_ : gpu_.capped(device_.caps);
      planner->second(step, result);
    }
    return result;
  }

  DeviceInfo device_;
  Planners planners_;
  Gpu gpu_;
  GeneratedKernels generated_{10 * attribute(cudaDevAttrComputeCapabilityMajor, device_.index) +
                              attribute(cudaDevAttrComputeCapabilityMinor, device_.index)};
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

}  // namespace

std::vector<DeviceInfo> devices() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count == 0) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw Unavailable(
        fmt::format("{}; it needs an NVIDIA GPU and a driver for CUDA {} or later, which nvidia-smi will confirm",
                    driver == 0 ? "no NVIDIA driver is installed" : cudaGetErrorString(status), CUDART_VERSION / 1000));
  }
  std::vector<DeviceInfo> found;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "query the device");
    const double transfers_per_s = 2e3 * attribute(cudaDevAttrMemoryClockRate, index);  // kHz, double data rate
    found.push_back({.backend = "cuda",
                     .index = index,
                     .name = properties.name,
                     .driver = driver_description(),
                     .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem),
                     .l2_bytes = properties.l2CacheSize,
                     .peak_gb_per_s = transfers_per_s * properties.memoryBusWidth / 8 * 1e-9,
                     .has_pdl = 10 * properties.major >= kFirstArchitectureWithPdl});
  }
  return found;
}

std::unique_ptr<Backend> open(const DeviceInfo& device, const Planners& extra) {
  return std::make_unique<CudaBackend>(device, extra);
}

}  // namespace fusebench::cuda
