// How verdicts and samples become a row's fields.
#pragma once

#include "bench/check/judge.hpp"
#include "bench/results/row.hpp"
#include "core/errors.hpp"

namespace fusebench {

void set_verdict(Row& row, const Verdict& verdict);
void set_refusal(Row& row, const Refusal& refusal);

void set_times(Row& row, std::vector<double> samples_us, int64_t bytes, int64_t tokens);
void set_floors(Row& row, std::optional<double> empty_us, std::optional<double> traffic_us);
void warn_if_doubtful(Row& row, const DeviceInfo& device);
/// `rows` are one case's variants on one device, in one mode and cache state.
void set_savings(std::vector<Row>& rows);

}  // namespace fusebench
