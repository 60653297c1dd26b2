#pragma once

#include <memory>
#include <type_traits>

#include "core/backend.hpp"
#include "cuda/launch.hpp"

namespace fusebench::cuda {

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    Destroy(handle);
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

/// A program after planning.
struct Schedule {
  Plan first;  // one pass over the steps
  std::vector<Launch> before = {}, prelude = {}, timed = {}, after = {};
  bool pdl = false;
};

std::unique_ptr<Recording> record(Schedule schedule, Mode mode, cudaStream_t stream);

}  // namespace fusebench::cuda
