#include "bench/timing/sampler.hpp"

#include <benchmark/benchmark.h>

#include <exception>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

namespace fusebench {
namespace {

/// Flags, since the same settings made on a benchmark would become part of its name.
void configure(const TimingSettings& settings) {
  static std::string program = "fusebench";  // Google Benchmark keeps the pointer
  std::vector<std::string> flags = {"--benchmark_enable_random_interleaving=true", "--benchmark_filter=.",
                                    "--benchmark_repetitions=" + std::to_string(settings.repetitions),
                                    settings.aggregates_only ? "--benchmark_report_aggregates_only=true"
                                                             : "--benchmark_report_aggregates_only=false"};
  std::vector<char*> arguments = {program.data()};
  for (std::string& flag : flags) arguments.push_back(flag.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
}

void keep_report(const std::string& text, const std::vector<Series*>& series, Results& results) {
  std::map<std::string, int64_t> repeats;
  for (const Series* one : series) {
    if (one->published) repeats[one->name + "/iterations:1/manual_time"] = one->repeats;
  }
  auto report = nlohmann::ordered_json::parse(text);
  results.benchmark_context = report.at("context").dump();
  for (auto& entry : report.at("benchmarks")) {
    const auto found = repeats.find(entry.at("run_name").get<std::string>());
    if (found == repeats.end()) continue;
    // Google Benchmark measured this one itself, over the whole sample.
    if (entry.value("aggregate_unit", "time") == "time")
      entry["cpu_time"] = entry.at("cpu_time").get<double>() / static_cast<double>(found->second);
    results.benchmarks.push_back(entry.dump());
  }
}

}  // namespace

void take_samples(const std::vector<Series*>& series, TimingRig& rig, const TimingSettings& settings,
                  Results& results) {
  rig.warmup.warm_up();
  configure(settings);
  std::exception_ptr failure;  // must not unwind through Google Benchmark
  for (Series* next : series) {
    Series& one = *next;
    const auto body = [&](benchmark::State& state) {
      while (state.KeepRunning()) {
        double seconds = 1;
        try {
          if (!failure) seconds = one.replay() / static_cast<double>(one.repeats);
        } catch (...) {
          failure = std::current_exception();
        }
        state.SetIterationTime(seconds);
        one.samples_us.push_back(seconds * 1e6);
      }
      one.conditions.merge(rig.monitor.read());
    };
    // One iteration always: a sample's repeats are calibrated beforehand, and must not change the name.
    benchmark::RegisterBenchmark(one.name.c_str(), body)->Iterations(1)->UseManualTime()->Unit(benchmark::kMicrosecond);
  }
  std::ostringstream text;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&text);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  keep_report(text.str(), series, results);
}

}  // namespace fusebench
