// A generated kernel, in no language and for no device: what is stored where, as a function of the loops' variables.
#pragma once

#include <string>

#include "core/index.hpp"

namespace fusebench::codegen {

/// Elements that a thread takes in one 16-byte access.
constexpr int kPack = 4;
inline const std::string kWorkspace = "workspace";

struct Access {
  int buffer;
  DType type;
  Index offset;  // in elements

  Access(int buffer = -1, DType type = DType::f32, Index offset = {})
      : buffer(buffer), type(type), offset(std::move(offset)) {}
};

/// One number, or a pack of them if it depends on the kernel's `lane`.
struct Term {
  enum class Kind {
    constant,
    argument,  // the scalar of that name
    position,  // an index, as a float
    load,
    apply,  // the function of that name
    sum,    // of the operand, over `variable`
    max,
    prefix_sum,  // the same, up to the variable's present value
    rank,        // how many (score, id) over `variable` outrank the (score, id) at `position`
  };

  Kind kind;
  std::string name = {};
  std::vector<int> operands = {};  // with those that its index reads
  int variable = -1;
  Access access = {};
  Index position = {};
  float value = 0;
  bool is_integer = false;

  Variables variables = {};
  /// When it can be worked out: loads in round 0, arithmetic in 1, and each reduction across threads starts another.
  int round = 0;
  std::string label = {};  // what the chain calls it
};

/// A loop along a row, which a team of threads shares.
struct Column {
  int64_t packs;
  int width;  // 1 or kPack
};

struct Store {
  Access to;
  int value;
  int column;
  int rank = -1;  // if set, a term that must be below `ranks`, or nothing is stored
  int64_t ranks = 0;
};

/// Rows that do not depend on each other. With no reduction along them, each is one pack.
struct Stage {
  int64_t rows = 0;  // of each slab, if there are slabs
  int row = -1;
  std::map<int, Column> columns = {};  // by variable. A reduction over any other variable is one thread's own loop
  std::vector<Store> stores = {};
  bool reduces_columns = false;
};

struct Buffer {
  std::string name;
  DType type;
  int64_t misalignment;  // of its first element, in bytes from a multiple of 16
  bool is_written = false;
};

/// A size that the number of rows is a multiple of. It is an argument, so that one source serves many token counts.
struct Batch {
  std::string name;
  int64_t size = 1;
};

struct Kernel {
  std::string name;
  Batch batch;
  std::vector<Buffer> buffers = {};
  std::vector<std::string> arguments = {};
  int64_t workspace_bytes = 0;

  IndexSpace indices = {};
  int lane = indices.add_variable(kPack);
  std::vector<Term> terms = {};
  std::vector<Stage> stages = {};
  /// If not 0, stages read what earlier ones wrote. Each of so many blocks then takes its slab through all of them.
  int64_t slabs = 0;
  int slab = -1;
};

}  // namespace fusebench::codegen
