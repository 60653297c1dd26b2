// One decoded token of a model: its calls, in order, each on buffers of its own.
#pragma once

#include <list>

#include "bench/run/session.hpp"
#include "bench/timing/buffer_sets.hpp"
#include "cases/models.hpp"

namespace fusebench {

/// How far a token is fused.
struct Level {
  std::string name;
  Role role;
  double host_share = 0;  // of the calls that can fall back to the host
};

/// All of a token's calls for one of a model's uses.
struct Calls {
  size_t use;
  int64_t count;
  AnswerKey key;
  std::map<Role, Chain> chains = {};  // for the levels that this device runs
  Allowance allowance = {};
  int64_t set_bytes = 0;
  std::unique_ptr<BufferSets> sets = {};

  const Case& source() const { return key.problem().source(); }
  int64_t on_host(const Level& level, int64_t among_first) const;
};

class Token {
 public:
  /// Throws Refusal if its buffers do not fit.
  Token(const Model& model, const Params& overrides, const RunSettings& settings, DeviceLink& link,
        const Watchdog& watchdog);

  std::list<Calls>& calls() { return calls_; }
  /// In the order of the model's uses, each once.
  std::vector<std::string> ops() const;
  int64_t count_of(const std::string& op) const;
  /// "96 × hc_post_gate_norm, ..."
  std::string in_words() const;
  bool has(Role role) const;

  /// How many tokens' calls to the op are replayed together.
  int64_t rounds_of(const std::string& op) const;
  /// The whole token, or those rounds of its calls to one op. It starts from a cold cache.
  Program program(const Level& level, const std::string& op = {}) const;
  Memory& memory() { return *memory_; }

 private:
  std::vector<const Calls*> in_order() const;

  const Model& model_;
  std::unique_ptr<Memory> memory_;
  std::list<Calls> calls_;
  std::vector<Step> prelude_;
};

}  // namespace fusebench
