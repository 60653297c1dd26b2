// Turns an element of a graph's tensor into terms, by following its calls back to memory.
#pragma once

#include <functional>

#include "codegen/terms.hpp"
#include "core/graph.hpp"

namespace fusebench::codegen {

/// Where a tensor lies, from the first element of a buffer.
struct Place {
  std::string buffer;
  View view;
  int64_t misalignment = 0;
};

/// What is settled for all of a kernel's stages.
struct Placement {
  std::map<int, Place> places;  // by tensor
  std::set<int> inlined;        // tensors that are worked out again wherever they are needed
  std::map<int, int> copies;    // at how many coordinates the stages so far do that
};

/// For one stage.
class Expander {
 public:
  /// An access to a tensor's memory, for the proof that slabs keep to themselves.
  struct Touch {
    int storage;
    Index element;
    bool writes;
  };

  /// What stood in the way. The stage is of no use unless this is empty.
  struct Obstacles {
    std::set<int> wanted_in_memory;
    bool needs_single_elements = false;
  };

  /// The stage is `length` elements wide. It takes packs where `width` allows it.
  Expander(const Graph& graph, const Placement& placement, Kernel& kernel, Stage& stage, int64_t length, int width);

  /// Adds the stores of a node's result, or of a copy.
  void store(const Graph::Node& node);
  void store(const Ref& source, const Place& place);

  Obstacles obstacles() const;
  const std::map<int, int>& copies() const { return copies_; }
  const std::vector<Touch>& touches() const { return touches_; }

  // The rest is for the rules in calls.cpp.

  /// A variable that runs along a row, and the coordinate that it gives.
  struct Loop {
    int variable;
    Index index;
  };

  Terms& terms() { return terms_; }
  IndexSpace& indices() { return kernel_.indices; }
  int read(const Ref& ref, const Coordinates& at);
  /// The same, at the coordinates of something larger that it repeats to fill.
  int read_repeated(const Ref& ref, const Coordinates& at);
  int scalar(const Graph::Node& node, const std::string& name);
  /// `if_below()` where index < limit, else `otherwise()`.
  int choose(const Index& index, int64_t limit, const std::function<int()>& if_below,
             const std::function<int()>& otherwise);

  /// For a reduction of the row of `ref` at `at`. Empty if this stage cannot afford one.
  std::optional<Loop> loop_along(const Ref& ref, const Coordinates& at);
  /// The same, where the team must share the row, one element each, and `at` be the thread's own.
  std::optional<Loop> own_column(const Ref& ref, const Coordinates& at);
  /// One thread's own loop, inside those that `at` depends on.
  Loop serial_loop(int64_t length, const Coordinates& at);
  int reduce(Term::Kind kind, const Loop& loop, int body);

 private:
  Loop column(int64_t length);
  /// The element of a tensor of this shape that a thread stores.
  std::pair<Coordinates, int> own_element(const Dims& shape);
  bool can_share_row(const Ref& ref, const Coordinates& at) const;
  Variables variables_of_row(const Coordinates& at) const;
  int element(int id, const Index& flat);
  int compute(const Graph::Node& node, const Coordinates& at);
  Access access(const Place& place, const Index& flat, int storage, bool writes);
  void add_store(Store store);
  void store_order(const Graph::Node& node);

  const Graph& graph_;
  const Placement& placement_;
  Kernel& kernel_;
  Stage& stage_;
  Terms terms_;
  int64_t length_;
  int width_;
  std::map<int64_t, int> column_of_length_;
  std::map<std::pair<int, int64_t>, int> serial_of_depth_and_length_;
  std::map<int, int> depth_of_serial_;
  std::map<std::pair<int, Index>, int> known_;
  std::map<int, int> copies_;
  std::vector<Touch> touches_;
  Obstacles obstacles_;
};

/// The term for a node's result at these coordinates. Empty if it has to come from memory instead.
using Rule = std::function<std::optional<int>(Expander& expander, const Graph::Node& node, const Coordinates& at)>;

}  // namespace fusebench::codegen
