#pragma once

#include <concepts>
#include <type_traits>

#include "bench/results/results.hpp"

// Each field's name in files, and its place in them. `visit(name, member)` is called for every field, so the JSON
// writer, the JSON reader and the CSV agree. A new field goes last, since
// scripts may count the CSV's columns, and in docs/results.schema.json.

namespace fusebench {

template <class Record, class Wanted>
concept MaybeConst = std::same_as<std::remove_const_t<Record>, Wanted>;

void visit_fields(MaybeConst<Row> auto& row, auto&& visit) {
  visit("case", row.case_name);
  visit("op", row.op);
  visit("model", row.model);
  visit("params", row.params);
  visit("variant", row.variant);
  visit("backend", row.backend);
  visit("device", row.device);
  visit("status", row.status);
  visit("reason", row.reason);
  visit("outside_domain", row.outside_domain);
  visit("precision", row.precision);
  visit("max_error_ratio", row.max_error_ratio);
  visit("nmse", row.nmse);
  visit("replay", row.replay);
  visit("mode", row.mode);
  visit("cache", row.cache);
  visit("pdl", row.pdl);
  visit("timing_method", row.timing_method);
  visit("samples_us", row.samples_us);
  visit("median_us", row.median_us);
  visit("ci_low_us", row.ci_low_us);
  visit("ci_high_us", row.ci_high_us);
  visit("launches", row.launches);
  visit("bytes", row.bytes);
  visit("gb_per_s", row.gb_per_s);
  visit("tokens_per_s", row.tokens_per_s);
  visit("floor_us", row.floor_us);
  visit("empty_launch_us", row.empty_launch_us);
  visit("warning", row.warning);
  visit("baseline", row.baseline);
  visit("speedup", row.speedup);
  visit("saved_us", row.saved_us);
  visit("launch_saved_us", row.launch_saved_us);
  visit("device_index", row.device_index);
  visit("precision_met", row.precision_met);
  visit("known_loss", row.known_loss);
  visit("untested_share", row.untested_share);
  visit("smallest_case", row.smallest_case);
  visit("smallest_replay", row.smallest_replay);
  visit("floor_kind", row.floor_kind);
  visit("sm_clock_mhz", row.sm_clock_mhz);
  visit("memory_clock_mhz", row.memory_clock_mhz);
  visit("throttling", row.throttling);
  visit("other_processes", row.other_processes);
  visit("as_upstream", row.as_upstream);
  visit("rival", row.rival);
  visit("rival_us", row.rival_us);
  visit("rival_speedup", row.rival_speedup);
  visit("role", row.role);
  visit("nodes", row.nodes);
  visit("fusion_fired", row.fusion_fired);
  visit("kernels", row.kernels);
  visit("version", row.version);
  visit("preparation", row.preparation);
  visit("graph_obstacle", row.graph_obstacle);
}

void visit_fields(MaybeConst<TokenRow> auto& row, auto&& visit) {
  visit("model", row.model);
  visit("backend", row.backend);
  visit("device", row.device);
  visit("mode", row.mode);
  visit("level", row.level);
  visit("calls", row.calls);
  visit("launches", row.launches);
  visit("host_calls", row.host_calls);
  visit("samples_us", row.samples_us);
  visit("median_us", row.median_us);
  visit("ci_low_us", row.ci_low_us);
  visit("ci_high_us", row.ci_high_us);
  visit("saved_us", row.saved_us);
  visit("projected_tokens_per_s", row.projected_tokens_per_s);
  visit("pdl", row.pdl);
  visit("warning", row.warning);
  visit("note", row.note);
  visit("ops", row.ops);
  visit("ops_against", row.ops_against);
}

void visit_fields(MaybeConst<OpShare> auto& share, auto&& visit) {
  visit("op", share.op);
  visit("calls", share.calls);
  visit("upstream_launches", share.upstream_launches);
  visit("upstream_us", share.upstream_us);
  visit("launches", share.launches);
  visit("median_us", share.median_us);
  visit("saved_us", share.saved_us);
  visit("time_share", share.time_share);
  visit("saving_share", share.saving_share);
}

void visit_fields(MaybeConst<DeviceInfo> auto& device, auto&& visit) {
  visit("backend", device.backend);
  visit("index", device.index);
  visit("name", device.name);
  visit("driver", device.driver);
  visit("kind", device.kind);
  visit("memory_bytes", device.memory_bytes);
  visit("l2_bytes", device.l2_bytes);
  visit("peak_gb_per_s", device.peak_gb_per_s);
  visit("has_pdl", device.has_pdl);
}

void visit_fields(MaybeConst<RunContext> auto& context, auto&& visit) {
  visit("date", context.date);
  visit("version", context.version);
  visit("commit", context.commit);
  visit("command", context.command);
  visit("seed", context.seed);
  visit("interrupted", context.interrupted);
  visit("devices", context.devices);
}

}  // namespace fusebench
