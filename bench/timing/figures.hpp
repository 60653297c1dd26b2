// How verdicts and samples become a row's fields.
#pragma once

#include "bench/check/judge.hpp"
#include "bench/results/row.hpp"
#include "bench/results/statistics.hpp"
#include "cases/op.hpp"
#include "core/errors.hpp"

namespace fusebench {

void set_verdict(Row& row, const Verdict& verdict);
void set_refusal(Row& row, const Refusal& refusal);

void set_times(Row& row, std::vector<double> samples_us, int64_t bytes, int64_t tokens);

/// What was timed beside a case's variants, in one mode and cache state.
struct FloorTimes {
  std::optional<double> usual_launch;
  std::optional<double> launch, memory, arithmetic;
  bool has_own_kernel = false;
};

void set_floors(Row& row, const FloorTimes& floors);
/// Why a GPU cannot have done the op's work in this time, if it cannot.
std::optional<std::string> impossible_time(const Estimate& time, const FloorTimes& floors);
void warn_if_doubtful(Row& row, const DeviceInfo& device);
/// `rows` are one case's variants on one device, in one mode and cache state.
void set_savings(std::vector<Row>& rows, const Baselines& baselines);

}  // namespace fusebench
