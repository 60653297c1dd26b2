#pragma once

#include "cases/chain_file/builder.hpp"
#include "cases/chain_file/chain_file.hpp"

namespace fusebench {

/// One of a file's chains, at one case's parameters.
struct Instance {
  Graph graph;
  std::map<int, GraphBuilder::IndexUse> index_uses;  // by input tensor
  std::vector<const ChainFile::Input*> inputs;       // those present, which are the graph's first tensors
  std::set<std::string> whole_names;                 // the parameters that go into sizes and indices

  /// Throws LineError.
  Instance(const ChainFile& file, const std::vector<Statement>& chain, const Params& params)
      : Instance(file.inputs, file.outputs, chain, params) {
    if (file.edit) file.edit(graph);
  }
  Instance(const std::vector<ChainFile::Input>& declared, const std::vector<Expression>& outputs,
           const std::vector<Statement>& chain, const Params& params);

  bool is_written_input(int tensor) const { return graph.tensors[tensor].storage != tensor; }
};

}  // namespace fusebench
