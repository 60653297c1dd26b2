#include "core/kernels/rope.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/errors.hpp"
#include "core/kernel_spec.hpp"
#include "core/text.hpp"

namespace fusebench {
namespace {

using Kind = ScalarSpec::Kind;

void check_rope(const Step& step) {
  const int64_t rotated = step.scalars.integer("n_dims");
  if (rotated < 2 || rotated % 2 != 0 || rotated > step["src"].columns()) {
    throw UsageError(fmt::format("rope's n_dims is {}, but must be even, and from 2 to the row's {} elements", rotated,
                                 step["src"].columns()));
  }
  if (!(step.scalars.real("base") > 1 && step.scalars.real("freq_scale") > 0))
    throw UsageError("rope's base must be above 1, and its freq_scale above 0");
  const RopeAngles angles(step.scalars);
  const int64_t tokens = step["src"].shape.end()[-3];
  if (const Dims wanted = angles.has_sections ? Dims{4, tokens} : Dims{tokens}; step["pos"].shape != wanted) {
    throw UsageError(fmt::format("rope's pos has the shape {}, but in this mode must be {}",
                                 format_dims(step["pos"].shape), format_dims(wanted)));
  }
  if (angles.has_sections && (std::ranges::min(angles.sections) < 0 || std::ranges::max(angles.sections) == 0 ||
                              std::reduce(angles.sections.begin(), angles.sections.end()) > step["src"].columns()))
    throw UsageError("in this mode rope needs sections = [t, h, w, e]: counts of pairs that fit the row");
  if (step.has("freq_factors") && step["freq_factors"].columns() < angles.pairs)
    throw UsageError(fmt::format("rope's freq_factors must have one for each of the {} pairs", angles.pairs));
  if (angles.ext_factor != 0 && !(step.scalars.integer("n_ctx_orig") > 0 && step.scalars.real("beta_fast") > 0 &&
                                  step.scalars.real("beta_slow") > 0))
    throw UsageError("with an ext_factor, rope needs n_ctx_orig, beta_fast and beta_slow above 0");
}

const Registration<KernelSpec> kKernels = {
    {"rope",
     {.does = "rotates the first n_dims of each row by its token's position",
      .inputs = {{"src", "...,T,H,D", Types::floats},
                 {"pos", "*", Types::i32},
                 {"freq_factors", "F", Types::f32, kOptional}},
      .outputs = {{"dst", "...,T,H,D", Types::floats}},
      .scalars = {{"n_dims", Kind::whole},
                  {"mode", Kind::word, "normal", {"normal", "neox", "mrope", "imrope"}},
                  {"base", Kind::real, 10000.0},
                  {"section0", Kind::whole, 0},
                  {"section1", Kind::whole, 0},
                  {"section2", Kind::whole, 0},
                  {"section3", Kind::whole, 0},
                  {"n_ctx_orig", Kind::whole, 0},
                  {"freq_scale", Kind::real, 1.0},
                  {"ext_factor", Kind::real, 0.0},
                  {"attn_factor", Kind::real, 1.0},
                  {"beta_fast", Kind::real, 32.0},
                  {"beta_slow", Kind::real, 1.0}},
      .check = check_rope,
      .is_built_in = never}}};

}  // namespace

RopeAngles::RopeAngles(const Params& scalars)
    : pairs(scalars.integer("n_dims") / 2),
      pairs_are_adjacent(scalars.text("mode") == "normal"),
      has_sections(scalars.text("mode").ends_with("mrope")),
      interleaves(scalars.text("mode") == "imrope"),
      sections{scalars.integer("section0"), scalars.integer("section1"), scalars.integer("section2"),
               scalars.integer("section3")},
      log2_step(-std::log2(double{scalars.real("base")}) / static_cast<double>(pairs)),
      freq_scale(scalars.real("freq_scale")),
      ext_factor(scalars.real("ext_factor")),
      ramp_start(0),
      ramp_length(1),
      magnitude(scalars.real("attn_factor")) {
  if (ext_factor == 0) return;
  // The pair that makes so many turns over the context that the model was trained on.
  const auto pair_turning = [&](const char* turns) {
    const auto context = static_cast<double>(scalars.integer("n_ctx_orig"));
    return std::log2(context / (2 * std::numbers::pi * scalars.real(turns))) / -log2_step;
  };
  ramp_start = std::max(std::floor(pair_turning("beta_fast")), 0.0);
  const double ramp_end = std::min(std::ceil(pair_turning("beta_slow")), static_cast<double>(2 * pairs - 1));
  ramp_length = std::max(ramp_end - ramp_start, 0.001);
  magnitude *= 1 - 0.1 * std::log(freq_scale);
}

int RopeAngles::position_axis(int64_t pair) const {
  if (!has_sections) return 0;
  int64_t sector = pair % std::reduce(sections.begin(), sections.end());
  if (interleaves) return sector < 3 * sections[sector % 3] ? static_cast<int>(sector % 3) : 3;
  int axis = 0;
  while (sector >= sections[axis]) sector -= sections[axis++];
  return axis;
}

double RopeAngles::frequency(int64_t pair) const {
  const auto place = static_cast<double>(pair);
  const double extrapolated = ext_factor * (1 - std::clamp((place - ramp_start) / ramp_length, 0.0, 1.0));
  return std::exp2(place * log2_step) * (freq_scale * (1 - extrapolated) + extrapolated);
}

}  // namespace fusebench
