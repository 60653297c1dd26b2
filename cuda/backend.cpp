#include "cuda/backend.hpp"

#include <fmt/format.h>

#include <fstream>

#include "cases/ops/map_step.hpp"
#include "core/errors.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/memory.hpp"
#include "cuda/recording.hpp"

namespace fusebench::cuda {
namespace {

Planners bundled_planners() {
  Planners planners = {{"hc_post", plan_hc_post},
                       {"hc_post_gate", plan_hc_post},
                       {"hc_post_gate_simple", plan_hc_post_gate_simple},
                       {"hc_post_gate_norm", plan_hc_post_gate_norm},
                       {"ssm_scan", plan_ssm_scan},
                       {"ssm_scan_simple", plan_ssm_scan_simple},
                       {"ssm_scan_gate", plan_ssm_scan},
                       {"top_k_mask", plan_top_k_mask},
                       {"top_k_mask_simple", plan_top_k_mask_simple},
                       {"top_k_select_mask", plan_top_k_select_mask},
                       {"top_k", plan_top_k},
                       {"get_rows", plan_get_rows},
                       {"set_rows", plan_set_rows},
                       {"cumsum", plan_cumsum},
                       {"rms_norm", plan_rms_norm},
                       {"empty", plan_empty},
                       {"evict", plan_evict},
                       {"floor_move", plan_floor_move},
                       {"floor_multiply", plan_floor_multiply},
                       {"slow_invert", plan_slow_invert}};
  for (const auto& [name, op] : map_kernels()) planners[name] = plan_map;
  return planners;
}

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

class CudaBackend final : public Backend {
 public:
  CudaBackend(DeviceInfo device, const Planners& extra) : device_(std::move(device)), planners_(bundled_planners()) {
    planners_.insert(extra.begin(), extra.end());
    select();
    gpu_ = {.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, device_.index),
            .architecture = compiled_architecture(),
            .max_shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device_.index),
            .l2_bytes = device_.l2_bytes};
    device_.has_pdl = gpu_.architecture >= 90;  // older code has no wait in it, whatever the chip
    device_.uuid = uuid_of(device_.index);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream);
  }

  const DeviceInfo& device() const override { return device_; }

  void require_support(const std::vector<Step>& steps) override { plan(steps, nullptr); }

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
    Schedule schedule{
        .prelude = plan(program.prelude, start).launches, .timed = {}, .pdl = program.pdl && device_.has_pdl};
    std::map<int64_t, std::vector<Launch>> passes;
    for (const int64_t base : program.bases) {
      std::vector<Launch>& pass = passes[base];
      if (pass.empty()) {
        Plan planned = plan(program.steps, start + base);
        pass = std::move(planned.launches);
        schedule.has_outside_code = planned.has_outside_code;
      }
      schedule.timed.insert(schedule.timed.end(), pass.begin(), pass.end());
      schedule.first_pass = pass.size();
    }
    return cuda::record(std::move(schedule), program.mode, stream_.get());
  }

 private:
  void select() const { check(cudaSetDevice(device_.index), "open the device"); }

  Plan plan(const std::vector<Step>& steps, std::byte* base) const {
    select();
    Plan result{gpu_, base};
    for (const Step& step : steps) {
      const auto planner = planners_.find(step.kernel);
      if (planner == planners_.end()) throw Refusal("the cuda backend has no kernel " + step.kernel);
      planner->second(step, result);
    }
    return result;
  }

  DeviceInfo device_;
  Planners planners_;
  Gpu gpu_;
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
                     .has_pdl = properties.major >= 9});
  }
  return found;
}

std::unique_ptr<Backend> open(const DeviceInfo& device, const Planners& extra) {
  return std::make_unique<CudaBackend>(device, extra);
}

}  // namespace fusebench::cuda
