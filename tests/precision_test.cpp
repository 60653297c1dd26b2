// The classes of precision, against kernels that convert all that they may. The scan is organised as real tensor-core
// kernels are: in chunks, with every operand of every product converted.
#include <gmock/gmock.h>

#include "bench/check/answer_key.hpp"
#include "core/errors.hpp"
#include "twins/plain_scan.hpp"

namespace fusebench {
namespace {

using testing::HasSubstr;

constexpr int64_t kChunk = 64, kStates = 32, kChannels = 8, kTokens = 512;

/// Of one head. `converts_dt` also converts the inputs that a careful kernel keeps in f32.
Tensors chunked_scan(const Tensors& inputs, Operands type, bool converts_dt = false) {
  const auto round = [type](double value) { return converted(static_cast<float>(value), type); };
  const auto input = [&](const char* name, int64_t index) { return round(inputs.at(name).value(index)); };
  Tensors outputs = {{"y", HostTensor(DType::f32, {1, kTokens, 1, kChannels})}, {"state_out", inputs.at("state")}};
  const std::span<float> state = outputs["state_out"].as<float>();
  const std::span<float> y = outputs["y"].as<float>();
  for (int64_t first = 0; first < kTokens; first += kChunk) {
    std::vector<double> steps, exponents = {0};
    for (int64_t t = first; t < first + kChunk; ++t) {
      steps.push_back(std::log1p(std::exp(converts_dt ? input("dt", t) : inputs.at("dt").value(t))));
      exponents.push_back(exponents.back() + steps.back() * inputs.at("A").value(0));
    }
    const auto decay = [&](int64_t from, int64_t to) { return std::exp(exponents[to + 1] - exponents[from + 1]); };
    const auto entering = [&](int64_t s, int64_t p) {
      return round(steps[s] * input("x", (first + s) * kChannels + p));
    };
    for (int64_t t = 0; t < kChunk; ++t) {
      std::vector<double> sums(kChannels);
      for (int64_t n = 0; n < kStates; ++n) {
        const double c = round(input("C", (first + t) * kStates + n) * decay(-1, t));
        for (int64_t p = 0; p < kChannels; ++p) sums[p] += c * round(state[p * kStates + n]);
      }
      for (int64_t s = 0; s <= t; ++s) {
        double product = 0;
        for (int64_t n = 0; n < kStates; ++n)
          product += input("C", (first + t) * kStates + n) * input("B", (first + s) * kStates + n);
        for (int64_t p = 0; p < kChannels; ++p) sums[p] += round(product * decay(s, t)) * entering(s, p);
      }
      std::ranges::copy(sums, &y[(first + t) * kChannels]);
    }
    for (int64_t index = 0; index < std::ssize(state); ++index) {
      double sum = state[index] * decay(-1, kChunk - 1);
      for (int64_t s = 0; s < kChunk; ++s)
        sum += round(input("B", (first + s) * kStates + index % kStates) * decay(s, kChunk - 1)) *
               entering(s, index / kStates);
      state[index] = static_cast<float>(sum);
    }
  }
  return outputs;
}

AnswerKey key_for(const Case::Tweak& tweak = {}) {
  Case source(find_op("ssm_scan"), "test",
              {{"d_state", kStates}, {"head_dim", kChannels}, {"n_head", 1}, {"n_tokens", kTokens}});
  source.tweak = tweak;
  return AnswerKey(Problem(source, 0));
}

Verdict verdict_on(AnswerKey& key, const Tensors& outputs, Precision allowed) {
  return key.judge_outputs(outputs, {{allowed}});
}

/// As after a convolution's silu, and with a long memory: the roundings of one token then add up over all states.
void positive_and_slow(const Params&, Random, Tensors& inputs) {
  for (const char* name : {"B", "C"})
    fill(inputs[name], [&](int64_t index) { return std::abs(inputs[name].value(index)); });
  fill_with(inputs["A"], -0.05);
}

TEST(Precision, HonestKernelsMeetTheirClassAndNoTighterOne) {
  for (const Case::Tweak& tweak : {Case::Tweak(), Case::Tweak(positive_and_slow)}) {
    AnswerKey key = key_for(tweak);
    for (const auto& [type, own] : {std::pair{Operands::f32, Precision::f32},
                                    {Operands::truncated_tf32, Precision::reduced},
                                    {Operands::f16, Precision::reduced},
                                    {Operands::bf16, Precision::bf16}}) {
      const Tensors outputs = chunked_scan(key.problem().inputs(), type, type != Operands::truncated_tf32);
      const Verdict verdict = verdict_on(key, outputs, Precision::bf16);
      EXPECT_EQ(verdict.failure.value_or(""), "");
      EXPECT_EQ(verdict.met.precision, own);
      EXPECT_EQ(verdict.untested_share, 0);
    }
  }
}

TEST(Precision, ReducedExcusesNeitherOnePercentNorOneToken) {
  AnswerKey key = key_for();
  const auto failure_with = [&](int64_t first_token, float factor, Precision allowed) {
    Tensors outputs = chunked_scan(key.problem().inputs(), Operands::tf32);
    for (float& value : outputs["y"].as<float>().subspan(first_token * kChannels)) value *= factor;
    return verdict_on(key, outputs, allowed).failure.value_or("");
  };
  EXPECT_THAT(failure_with(0, 1.01F, Precision::reduced), HasSubstr("all are 1.01"));
  EXPECT_THAT(failure_with(0, 1.01F, Precision::reduced), testing::Not(HasSubstr("declare")));
  EXPECT_THAT(failure_with(0, 0.99F, Precision::reduced), HasSubstr("times the right value"));
  EXPECT_THAT(failure_with(kTokens - 1, 0.9F, Precision::reduced), HasSubstr("only in token 511 (the last)"));
  EXPECT_THAT(failure_with(0, 1.1F, Precision::bf16), HasSubstr("times the right value"));
  EXPECT_THAT(failure_with(0, 1, Precision::f32), HasSubstr("within the bound of `reduced`"));
}

TEST(Precision, OperandsPastF16sRangeAreSaidToBeUntested) {
  AnswerKey key = key_for([](const Params&, Random, Tensors& inputs) { inputs["x"].as<float>()[100] = 1e5; });
  const Tensors outputs = chunked_scan(key.problem().inputs(), Operands::f16);
  const Verdict verdict = verdict_on(key, outputs, Precision::reduced);
  EXPECT_FALSE(verdict.failure);
  EXPECT_EQ(verdict.untested_share, 1);
  EXPECT_TRUE(verdict_on(key, outputs, Precision::bf16).failure) << "bf16 has the range of f32";
}

/// `gate_rms_norm` as three kernels that keep all their tensors in `type`, with the result times `factor`.
Tensors gated_norm(const Problem& problem, Operands type, double factor = 1) {
  const auto round = [type](double value) { return double{converted(static_cast<float>(value), type)}; };
  const auto input = [&](const char* name, int64_t index) {
    const HostTensor& tensor = problem.inputs().at(name);
    return round(tensor.value(index % tensor.elements()));
  };
  const auto gated = [&](int64_t index) {
    return round(input("x", index) * input("z", index) / (1 + std::exp(-input("z", index))));
  };
  HostTensor out(DType::f32, problem.inputs().at("x").shape);
  const int64_t width = out.shape.back();
  for (int64_t first = 0; first < out.elements(); first += width) {
    double squares = 0;
    for (int64_t index = first; index < first + width; ++index) squares += gated(index) * gated(index);
    const double rms = std::sqrt(squares / static_cast<double>(width) + problem.params().real("eps"));
    for (int64_t index = first; index < first + width; ++index)
      out.as<float>()[index] = static_cast<float>(factor * round(round(gated(index) / rms) * input("weight", index)));
  }
  return {{"out", out}};
}

TEST(Precision, AChainAllowsForOneConversionOfEachTensor) {
  AnswerKey key(Problem(Case(find_op("gate_rms_norm"), "test", {}), 0));
  for (const auto& [type, own] : {std::pair{Operands::truncated_tf32, Precision::reduced},
                                  {Operands::f16, Precision::reduced},
                                  {Operands::bf16, Precision::bf16}}) {
    const Verdict verdict = verdict_on(key, gated_norm(key.problem(), type), Precision::bf16);
    EXPECT_EQ(verdict.failure.value_or(""), "");
    EXPECT_EQ(verdict.met.precision, own);
  }
  EXPECT_TRUE(verdict_on(key, gated_norm(key.problem(), Operands::f32, 1.01), Precision::reduced).failure);
  EXPECT_TRUE(verdict_on(key, gated_norm(key.problem(), Operands::f32, 1.08), Precision::bf16).failure);
}

TEST(Precision, IsDeclaredInWords) {
  EXPECT_EQ(Numerics::parse("TF32"), Numerics{Precision::reduced});
  EXPECT_EQ(Numerics::parse(" bf16 atomics,softplus").words(), "bf16,softplus,atomics");
  EXPECT_THROW(Numerics::parse("fp8"), UsageError);
}

}  // namespace
}  // namespace fusebench
