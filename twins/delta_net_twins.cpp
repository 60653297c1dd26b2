#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/kernels/delta_net.hpp"
#include "twins/twins.hpp"

namespace fusebench {
namespace {

const std::string kNet = "gated_delta_net", kBlock = "delta_net_block";

enum class Fault { none, late_decay, prefix_sums, stale_recall, old_norm };

using Row = std::vector<float>;

/// One head of one sequence, written plainly.
class PlainHead {
 public:
  PlainHead(const Step& step, std::byte* base, int64_t task, Fault fault)
      : step_(step), size_(step), base_(base), seq_(task / size_.n_head), head_(task % size_.n_head), fault_(fault) {
    const int64_t slot = step.has("ids") ? *reinterpret_cast<int32_t*>(element_of(step["ids"], base, seq_)) : seq_;
    for (int64_t j = 0; j < size_.head_dim; ++j)
      state_.push_back(row("state", (slot * size_.n_head + head_) * size_.head_dim + j));
  }

  void walk(int64_t token) {
    const int64_t position = seq_ * size_.n_tokens + token, own = position * size_.n_head + head_,
                  age = size_.n_tokens - 1 - token;
    const int64_t key_row = position * size_.n_key_head + head_ / size_.head_run % size_.n_key_head;
    const Row q = normed(row("q", key_row)), k = normed(row("k", key_row)), v = row("v", own),
              decay = decays(own, token);
    const float beta = size_.is_block ? 1 / (1 + std::exp(-at("beta", own))) : at("beta", own);
    if (token % 2 == 0) older_state_ = state_;
    for (int64_t j = 0; j < size_.head_dim; ++j) {
      Row& held = state_[j];
      const float undecayed = dot(held, k);
      for (Row* one : {&held, &older_state_[j]}) std::ranges::transform(*one, decay, one->begin(), std::multiplies());
      const float recalled =
          fault_ == Fault::late_decay ? undecayed : dot(fault_ == Fault::stale_recall ? older_state_[j] : held, k);
      for (int64_t i = 0; i < size_.head_dim; ++i) held[i] += beta * (v[j] - recalled) * k[i];
      at("out", own * size_.head_dim + j) = dot(held, q) / std::sqrt(static_cast<float>(size_.head_dim));
      const int64_t out_row = ((age * size_.n_seqs + seq_) * size_.n_head + head_) * size_.head_dim + j;
      for (int64_t i = 0; age < size_.snapshots && i < size_.head_dim; ++i)
        at("state_out", out_row * size_.head_dim + i) = held[i];
    }
  }

 private:
  static float dot(const Row& a, const Row& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F); }
  float& at(const char* name, int64_t index) const { return float_of(step_[name], base_, index); }

  Row row(const char* name, int64_t index) const {
    Row values(step_[name].columns());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = at(name, index * std::ssize(values) + i);
    return values;
  }

  Row normed(Row x) const {
    if (!size_.is_block) return x;
    const float eps = step_.scalars.real("eps");
    const float length = fault_ == Fault::old_norm ? std::max(std::sqrt(dot(x, x)), eps) : std::sqrt(dot(x, x) + eps);
    for (float& value : x) value /= length;
    return x;
  }

  Row decays(int64_t own, int64_t token) {
    Row g = row("g", own);
    if (size_.is_block) {
      const float biased = g[0] + at("dt_bias", head_);
      g[0] = at("A", head_) * (biased > 20 ? biased : std::log1p(std::exp(biased)));
    }
    if (fault_ == Fault::prefix_sums) {
      const float before = token % 64 == 0 ? 0 : prefix_;
      g[0] = (prefix_ = before + g[0]) - before;
    }
    g.resize(size_.head_dim, g[0]);
    for (float& value : g) value = std::exp(value);
    return g;
  }

  const Step& step_;
  DeltaNetSizes size_;
  std::byte* base_;
  int64_t seq_, head_;
  Fault fault_;
  std::vector<Row> state_, older_state_;
  float prefix_ = 0;
};

cpu::Kernel plain(Fault fault) {
  return [fault](const Step& given, std::byte* base) {
    const Step step = with_gate_names(given);
    const DeltaNetSizes size(step);
    for (int64_t task = 0; task < size.n_seqs * size.n_head; ++task) {
      PlainHead head(step, base, task, fault);
      for (int64_t token = 0; token < size.n_tokens; ++token) head.walk(token);
    }
  };
}

void last_token_off(const Step& step, std::byte* base) {
  run_bundled(step, base);
  const View& out = step["out"];
  for (int64_t i = out.elements() - out.columns(); i < out.elements(); ++i) float_of(out, base, i) *= 1.01F;
}

void add_delta_net_twins(Twins& twins) {
  twins.add_miswired("key heads in transformers' order", kNet,
                     [](Step& step) { step.scalars.set("head_order", "grouped"); });
  twins.add_miswired("the state transposed", kNet, [](Step& step) { step["state"] = step["state"].transposed(2, 3); });
  twins.add_miswired("ids ignored", kBlock, [](Step& step) { step = without(step, {"ids"}); });
  twins.add_kernel("the decay after the read-out of k", kNet, plain(Fault::late_decay), plain(Fault::none));
  twins.add_kernel("a token misses the update before it", kNet, plain(Fault::stale_recall), plain(Fault::none));
  twins.add_kernel("decays as differences of prefix sums", kNet, plain(Fault::prefix_sums), plain(Fault::none));
  twins.add_kernel("x / max(‖x‖, eps) as the norm", kBlock, plain(Fault::old_norm), plain(Fault::none));
  twins.add_kernel("the last of 4096 tokens off by 1%", kNet, last_token_off).size = {
      {"n_tokens", 4096}, {"n_head", 1}, {"n_key_head", 1}};
}

const Registration<TwinFamily> kTwins = {{"delta_net", add_delta_net_twins}};

}  // namespace
}  // namespace fusebench
