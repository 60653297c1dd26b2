#include "bench/run/sharing.hpp"

#include <omp.h>

#include <algorithm>

#include "cases/problem.hpp"

namespace fusebench {
namespace {

/// Each has a context of its own on every device.
constexpr int kMostWorkers = 4;
/// Neighbours tend to need the same compiled code.
constexpr int64_t kJobsInARun = 16;
/// Larger cases all go to the first worker, so that no two compete for memory.
constexpr int64_t kMostSharedBytes = 64 * kMiB;
/// What any case costs, as so many bytes to check.
constexpr int64_t kOverheadBytes = kMiB;
/// With more to check than this, the references take the time, and they use every core already.
constexpr int64_t kMostBytesInAll = 8 * kGiB;

int64_t bytes_of(const Job& job) { return job.source.op().work(job.source.params()).bytes(); }

bool is_small(const Job& job) { return Problem(job.source, 0).layout().arena.size() <= kMostSharedBytes; }

std::vector<int> by_job(const std::vector<Job>& jobs, int count) {
  std::vector<int> workers(jobs.size());
  std::vector<int64_t> loads(count);
  int least_loaded = 0;
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (index % kJobsInARun == 0) least_loaded = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    if (is_small(jobs[index])) workers[index] = least_loaded;
    loads[workers[index]] += kOverheadBytes + bytes_of(jobs[index]);
  }
  return workers;
}

}  // namespace

std::vector<std::vector<int>> share_among_workers(const std::vector<Job>& jobs, const RunSettings& settings) {
  std::vector<std::vector<int>> workers(jobs.size(), std::vector<int>(settings.devices.size()));
  if (settings.depth != RunSettings::Depth::check) return workers;
  int64_t bytes = 0;
  for (const Job& job : jobs) bytes += bytes_of(job);
  if (!settings.workers && bytes > kMostBytesInAll) return workers;

  const int count = settings.workers.value_or(
      std::clamp<int>(std::ssize(jobs) / (2 * kJobsInARun), 1, std::min(omp_get_max_threads(), kMostWorkers)));
  if (count > 1) {
    const std::vector<int> of_job = by_job(jobs, count);
    for (size_t job = 0; job < jobs.size(); ++job) std::ranges::fill(workers[job], of_job[job]);
  } else if (!settings.workers && bytes <= kMostSharedBytes && std::ranges::all_of(jobs, is_small)) {
    for (std::vector<int>& by_device : workers) {
      for (size_t device = 1; device < by_device.size(); ++device)
        by_device[device] = by_device[device - 1] + settings.devices[device].side.empty();
    }
  }
  return workers;
}

}  // namespace fusebench
