#pragma once

#include <map>
#include <memory>

#include "codegen/kernel.hpp"

namespace fusebench::codegen {

/// What a backend has made of each kernel that still exists. A timed step is planned thousands of times.
template <class Made>
class Memo {
 public:
  template <class Make>
  Made& of(const std::shared_ptr<const Kernel>& kernel, const Make& make) {
    if (const auto found = made_.find(kernel); found != made_.end()) return found->second;
    if (made_.size() >= next_sweep_) {
      std::erase_if(made_, [](const auto& entry) { return entry.first.expired(); });
      next_sweep_ = 2 * made_.size() + 1;
    }
    return made_.emplace(kernel, make(*kernel)).first->second;
  }

 private:
  std::map<std::weak_ptr<const Kernel>, Made, std::owner_less<>> made_;
  size_t next_sweep_ = 1;
};

}  // namespace fusebench::codegen
