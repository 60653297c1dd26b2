#pragma once

#include <string>
#include <vector>

#include "cases/case.hpp"

namespace fusebench {

/// How a model uses one of llama.cpp's ops.
struct OpUse {
  std::string op;
  Params params;
  int64_t calls_per_token = 0;  // 0 where unknown, or where decode makes none
};

/// The ways in which known architectures use them.
OpUse scan_use(int64_t d_state, int64_t head_dim, int64_t n_head, int64_t n_group, int64_t calls);
OpUse gate_use(int64_t n_embd, int64_t hc, int64_t calls);
OpUse gate_with_comb_use(int64_t n_embd, int64_t hc, int64_t calls);
OpUse cell_mask_use(int64_t k, int64_t calls);
OpUse block_mask_use(int64_t block, int64_t k, const char* mask, int64_t calls);

struct Model {
  std::string name;
  std::vector<OpUse> uses;
  bool featured = false;  // the `models` suite covers it in depth
};

const std::vector<Model>& known_models();

/// The op that adds the neighbouring nodes to `op`, and its variants that stand for each level of fusion.
struct DeeperFusion {
  std::string op;
  std::string deeper_op;
  std::string unfused_variant;
  std::string upstream_variant;
};

const DeeperFusion& deeper_fusion_of(const std::string& op);

}  // namespace fusebench
