// A chain file as it was written. docs/chain-files.md has the form.
#pragma once

#include "cases/chain_file/graph_steps.hpp"
#include "cases/chain_file/syntax.hpp"
#include "cases/op.hpp"

namespace fusebench {

constexpr const char* kReservedNames[] = {"layout", "only", "fault", "overlap", "workspace"};

struct ChainFile {
  struct Param {
    std::string name;
    Expression fallback;
    bool is_flag = false;
    bool is_derived = false;  // from other parameters
  };

  struct Input {
    std::string name;
    int line;
    std::vector<Expression> shape = {};
    DType type = DType::f32;
    std::vector<Expression> range = {};  // none, or both ends
    double mean = 0, deviation = 1;      // of a bell-shaped one
    bool is_distinct = false;
    bool is_optional = false;    // present where the flag of its name is set
    int64_t columns_before = 0;  // in a token's row, under `layout=model`
  };

  /// A way to the same outputs.
  struct Way {
    std::string name;
    Role role;
    bool fuses;
    std::vector<Statement> chain;
    Grouping grouping = {};
    Params when = {};  // it holds only at these values
    int line = 0;
  };

  std::string path;
  std::string op;
  std::vector<Param> params;
  std::vector<Input> inputs;
  std::vector<Expression> outputs;  // names
  std::vector<Statement> chain;
  std::vector<Way> variants;
  Baselines baselines = {.saving = Role::unfused, .on_ggml = Role::unfused};
  std::vector<std::pair<std::string, TomlValue>> cases;
  std::vector<TomlValue> edge;
  std::function<bool(Graph&)> edit;  // of a near miss; it says whether it applies at this size

  /// Throws LineError. `cases` and `edge` point into the file.
  explicit ChainFile(const TomlFile& file);
};

}  // namespace fusebench
