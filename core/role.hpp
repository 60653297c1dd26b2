#pragma once

#include <string_view>

namespace fusebench {

/// What a variant stands for, whatever it is called.
enum class Role {
  other,
  fused,      // the op's best, whose saving is reported
  unfused,    // a launch for each of the model's nodes
  upstream,   // our rendering of what llama.cpp runs, where that is less than `unfused`
  generated,  // the generator's kernel, beside a hand-written one
  fallback,   // part of it runs on the host
  user,
};

/// The suite of chains that a fusion must decline or still get right. Each case's model starts with this.
constexpr std::string_view kNearMiss = "near_miss";

constexpr std::string_view kRoleNames[] = {"other", "fused", "unfused", "upstream", "generated", "fallback", "user"};
constexpr std::string_view name_of(Role role) { return kRoleNames[static_cast<int>(role)]; }

}  // namespace fusebench
