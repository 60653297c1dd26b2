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
  std::vector<Launch> prelude;
  std::vector<Launch> timed;
  size_t first_pass = 0;  // how many of `timed` make one pass over the steps
  bool pdl = false;
  bool has_outside_code = false;
};

std::unique_ptr<Recording> record(Schedule schedule, Mode mode, cudaStream_t stream);

}  // namespace fusebench::cuda
