// A program as ggml graphs. In `graph` mode all repeats form one; in `eager` mode each is computed and waited for
// alone.
//
// Nothing links one repeat to the next, so a backend's optimiser would interleave them, and an edge between them would
// change what it fuses. So each is optimised alone, and the whole graph is put in that order.
#pragma once

#include <list>
#include <map>

#include "adapters/ggml/node_chain.hpp"
#include "adapters/ggml/scheduled_graph.hpp"

namespace fusebench::ggml {

/// The steps of each call of a model's token; or else all of them.
std::vector<std::span<const Step>> calls_in(std::span<const Step> steps);

class ProgramGraphs {
 public:
  /// Tries with the steps' own reuse of memory first, if that is allowed.
  static std::unique_ptr<ProgramGraphs> make(const Backends& backends, const Program& program, Buffer& memory,
                                             bool may_reuse_memory = true);
  ProgramGraphs(const Backends& backends, const Program& program, Buffer& memory, bool reuses_memory);

  /// The copies that adapt the inputs, and the prelude.
  void prepare() { before_->compute(); }
  void run();
  void copy_results() { after_->compute(); }

  Nodes timed_nodes() const { return computing(runs_.front()->nodes()); }

 private:
  /// One call on one set of buffers.
  struct Pass {
    NodeChain chain;
    size_t call;
    int64_t base;
  };

  void add_passes(const Program& program, bool reuses_memory);
  void add_runs(const Program& program);
  void attach_views() const;
  const std::vector<size_t>& optimised_order(const Pass& pass, const Nodes& as_built);
  ScheduledGraph& add_graph(std::span<const Pass> passes);
  void make_wait(const Nodes& earlier, const Nodes& later);

  Backends backends_;
  Buffer& memory_;
  Context tensors_;
  bool uses_allocator_;
  bool had_unsafe_order_ = false;
  std::vector<Pass> passes_;
  std::map<size_t, std::vector<size_t>> orders_;  // by call
  std::unique_ptr<Buffer> scratch_;
  std::list<ScheduledGraph> graphs_;
  std::vector<ScheduledGraph*> runs_;
  std::optional<ScheduledGraph> before_, after_;
};

}  // namespace fusebench::ggml
