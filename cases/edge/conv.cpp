#include "cases/edge/edge.hpp"

namespace fusebench {
namespace {

void add_conv_edge_cases(std::vector<Case>& cases) {
  EdgeCases edge(cases, {"ssm_conv_silu"}, {{"n_channels", 132}, {"n_seqs", 2}, {"bias", 1}});
  for (const int64_t taps : {4, 9}) {
    edge.add("old_state_survives", {{"d_conv", taps}, {"n_tokens", 2}, {"snapshots", 2}});
    edge.add("snapshots", {{"d_conv", taps}, {"n_tokens", 11}, {"snapshots", 5}});
  }
  edge.add("repeated_ids", {{"n_seqs", 5}, {"slots", 2}});
  edge.add("shared_row", {{"n_tokens", 5}, {"layout", "model"}, {"columns_before", 6}, {"columns_after", 3}});
  // Enough outputs that a thread takes a tile of tokens.
  for (const int64_t taps : {2, 4}) {
    edge.add("tile_tail",
             {{"d_conv", taps}, {"n_channels", 4100}, {"n_tokens", 21}, {"snapshots", 7}, {"layout", "padded"}});
  }
  edge.add("tile_tail", {{"n_channels", 4100}, {"n_tokens", 24}, {"bias", 0}});
}

const Registration<EdgeFamily> kCases = {{"conv", add_conv_edge_cases}};

}  // namespace
}  // namespace fusebench
