#include "bench/timing/device_warmup.hpp"

#include <gtest/gtest.h>

namespace fusebench {
namespace {

/// A GPU that is five times slower for its next `drowsy` replays.
class SleepyGpu final : public Backend {
 public:
  int64_t drowsy = 0;
  int64_t replays = 0;

  const DeviceInfo& device() const override { return info_; }
  void require_support(const std::vector<Step>& /*steps*/) override {}
  std::unique_ptr<Memory> allocate(int64_t /*bytes*/, Place /*place*/) override { return std::make_unique<Nothing>(); }
  void copy(Memory& /*to*/, Memory& /*from*/, std::span<const CopyRange> /*ranges*/) override {}
  std::unique_ptr<Recording> record(const Program& /*program*/, Memory& /*memory*/) override {
    return std::make_unique<Work>(*this);
  }

 private:
  struct Nothing final : Memory {
    std::byte* mapped() override { return nullptr; }
  };

  struct Work final : Recording {
    explicit Work(SleepyGpu& owner) : gpu(owner) {}
    std::optional<int64_t> launches() const override { return 1; }
    double replay() override {
      ++gpu.replays;
      return gpu.drowsy-- > 0 ? 5e-3 : 1e-3;
    }
    SleepyGpu& gpu;
  };

  DeviceInfo info_;
};

TEST(DeviceWarmup, WorksADrowsyGpuUntilItIsFastAndAnAwakeOneOnce) {
  SleepyGpu gpu;
  DeviceWarmup warmup(gpu);
  gpu.drowsy = 3;
  warmup.warm_up();
  for (const int64_t drowsy : {0, 7}) {
    gpu.drowsy = drowsy;
    gpu.replays = 0;
    warmup.warm_up();
    EXPECT_EQ(gpu.replays, drowsy + 1);
  }
}

}  // namespace
}  // namespace fusebench
