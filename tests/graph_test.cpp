#include "core/graph.hpp"

#include <gmock/gmock.h>

#include "cases/chain.hpp"
#include "cases/chain_file/chain_op.hpp"
#include "reference/reference.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

int64_t value_of(const Index& index, const IndexSpace& space, const Dims& variables) {
  int64_t sum = index.constant;
  for (const auto& [id, factor] : index.factors) {
    const Atom& atom = space[id];
    const int64_t dividend = value_of(atom.dividend, space, variables);
    const int64_t own = atom.kind == Atom::Kind::variable   ? variables[id]
                        : atom.kind == Atom::Kind::quotient ? dividend / atom.divisor
                                                            : dividend % atom.divisor;
    EXPECT_LT(own, atom.size);
    sum += factor * own;
  }
  return sum;
}

TEST(Index, SimplifiesWithoutChangingAnyValue) {
  const Dims numbers = {1, 2, 3, 4, 6, 8, 12, 24};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    uint64_t draws = 0;
    const auto draw = [&] { return numbers[Random(seed).below(draws++, std::ssize(numbers))]; };
    IndexSpace space;
    const Dims sizes = {draw(), draw(), 4};
    Coordinates variables;
    for (const int64_t size : sizes) variables.push_back(space.of(space.add_variable(size)));
    const Dims k = {draw(), draw(), draw(), draw(), draw(), draw(), draw()};
    const Index sum = variables[0] * k[0] + variables[1] * k[1] + variables[2] + (k[2] - 1);
    const Index mixed =
        space.offset_in({DType::f32, 0, {1, 1}, {k[4], 1}}, {space.divide(sum, k[3]), space.modulo(sum, k[3])});
    const Index result = space.modulo(space.divide(mixed, k[5]) + space.modulo(mixed, k[5] * k[6]), k[6]);
    for (int64_t place = 0; place < product(sizes); ++place) {
      const Dims at = coordinates_of(place, sizes);
      const int64_t plain_sum = at[0] * k[0] + at[1] * k[1] + at[2] + k[2] - 1;
      const int64_t plain = plain_sum / k[3] * k[4] + plain_sum % k[3];
      ASSERT_EQ(value_of(result, space, at), (plain / k[5] + plain % (k[5] * k[6])) % k[6]) << seed;
    }
  }
}

TEST(Views, ComposeIntoStridesOnlyWhereStridesCanSayThem) {
  const View padded{DType::f32, 16, {6, 8}, {10, 1}};
  EXPECT_EQ(compose(View::dense(DType::f32, {2, 3, 2, 4}), padded),
            (View{DType::f32, 16, {2, 3, 2, 4}, {30, 10, 4, 1}}));
  EXPECT_EQ(compose(View::dense(DType::f32, {3, 16}), padded), std::nullopt);
}

TEST(Steps, AreCheckedAgainstTheirKernelsDeclarations) {
  const Problem problem(Case(find_op("hc_post_gate"), "test", {}), 0);
  const auto add = [&](const std::function<void(Step&)>& bend) {
    return [&problem, bend] {
      const Chain chain(problem, {"bent", [&](const Problem&, Chain& steps) {
                                    Step step = problem.call("hc_post_gate", {"scale_in", "scale_out"});
                                    bend(step);
                                    steps.add(step);
                                  }});
    };
  };
  EXPECT_THAT(add([](Step& step) { step.scalars.set("scale_inn", 1.0); }),
              ThrowsMessage<UsageError>(HasSubstr("did you mean 'scale_in'")));
  EXPECT_THAT(add([](Step& step) { step.scalars = {}; }), ThrowsMessage<UsageError>(HasSubstr("needs scale_in")));
  EXPECT_THAT(add([](Step& step) { step["x"].type = DType::f16; }),
              ThrowsMessage<UsageError>(HasSubstr("must be f32")));
  EXPECT_THAT(add([](Step& step) { step["gate"].shape[1] = 5; }), ThrowsMessage<UsageError>(HasSubstr("where H is 4")));
}

TEST(ComposedBounds, AreAboutAsTightAsTheHandDerivedOnes) {
  const OpPointer composed = read_chain_op(TomlFile("composed", R"(
    op = "composed"
    outputs = ["out", "normed"]
    chain = """
    weights = reshape(scale(sigmoid(scale(gate, 0.25)), 2), [3, 4, 1])
    out = add(mul(repeat(reshape(x, [3, 1, 2560]), [3, 4, 2560]), weights), residual)
    normed = mul(rms_norm(out, 1e-6), gamma)
    """
    inputs = { x.shape = [3, 2560], residual.shape = [3, 4, 2560], gate.shape = [3, 4], gamma.shape = [4, 2560] })"));
  const Problem problem(Case(find_op("hc_post_gate_norm"), "test", {{"n_tokens", 3}}), 0);
  const Expectations ours = reference(*composed, {}, problem.inputs());
  for (const auto& [name, derived] : reference(problem.source().op(), problem.params(), problem.inputs())) {
    double ratios = 0;
    for (size_t index = 0; index < derived.value.size(); ++index) {
      ASSERT_NEAR(ours.at(name).value[index], derived.value[index], 1e-12);
      ratios += ours.at(name).bound[index] / derived.bound[index];
    }
    EXPECT_NEAR(ratios / static_cast<double>(derived.value.size()), 1, 0.3) << name;
  }
}

}  // namespace
}  // namespace fusebench
