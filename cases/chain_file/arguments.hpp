#pragma once

#include "cases/chain_file/syntax.hpp"
#include "core/graph.hpp"

namespace fusebench {

/// One call's arguments. Each is asked for by its keyword, or else is the next tensor, or the next of the others.
class Arguments {
 public:
  struct Argument {
    const Expression* expression;
    bool is_tensor;
    std::optional<Ref> tensor;  // empty for an optional input that this case lacks
    bool is_taken = false;
  };

  /// The parameters that go into a size or an index are added to `whole_names`.
  Arguments(std::string call, std::vector<Argument> given, const Params& params, std::set<std::string>& whole_names)
      : call_(std::move(call)), given_(std::move(given)), params_(params), whole_names_(whole_names) {}

  const std::string& call() const { return call_; }
  size_t positional_tensors() const;
  bool has_keyword(const std::string& name) const;

  Ref tensor(const std::string& name);
  std::optional<Ref> optional_tensor(const std::string& name);

  /// Null if there is none.
  const Expression* other(const std::string& name);
  const Expression& required(const std::string& name);
  int64_t whole(const Expression& expression);
  int64_t whole(const std::string& name) { return whole(required(name)); }
  Dims list(const std::string& name);
  /// A negative one counts from the end.
  int axis(const Expression& expression, int rank);
  std::string word(const Expression& expression, const std::string& what, const std::vector<std::string>& words) const;
  /// Also notes it in the node if it is just a parameter.
  void set_real(Graph::Node& node, const std::string& scalar, const Expression& expression) const;

  void require_all_taken() const;

 private:
  Argument* take(const std::string& name, bool is_tensor);

  std::string call_;
  std::vector<Argument> given_;
  std::vector<std::string> asked_;
  const Params& params_;
  std::set<std::string>& whole_names_;
};

}  // namespace fusebench
