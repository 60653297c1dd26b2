#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/report/labels.hpp"
#include "bench/report/report.hpp"
#include "bench/results/xml.hpp"
#include "core/errors.hpp"

namespace fusebench {
namespace {

constexpr int kWidth = 960;
constexpr int kMargin = 16;
constexpr int kPlotLeft = 420;
constexpr int kPlotRight = 740;  // leaves room for the longest bar's figures
constexpr int kLine = 17;
constexpr int kGap = 10;
constexpr int kColours = 6;

// An image follows the system's theme, which need not be GitHub's, so the chart brings its own background.
constexpr std::string_view kStyle = R"(<style>
svg{font:12px -apple-system,"Segoe UI",Helvetica,Arial,sans-serif}
.page{fill:#fff}text{fill:#1f2328;stroke:#fff;stroke-width:4;stroke-linejoin:round;paint-order:stroke}
.faint{fill:#59636e}.strong{font-weight:600}line{stroke:#d1d9e0}.one{stroke:#59636e}
.c0{fill:#2a78d6}.c1{fill:#e0762b}.c2{fill:#1b9e77}.c3{fill:#a463d6}.c4{fill:#d6558c}.c5{fill:#8a8f2a}
@media(prefers-color-scheme:dark){.page{fill:#0d1117}text{fill:#f0f6fc;stroke:#0d1117}.faint{fill:#9198a1}
line{stroke:#30363d}.one{stroke:#9198a1}}
</style>
)";

std::string text_at(double x, int y, std::string_view classes, std::string_view text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{}\" class=\"{}\">{}</text>\n", x, y, classes, xml_escaped(text));
}

std::string bar_at(double x, int y, double width, size_t colour) {
  return fmt::format("<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"13\" rx=\"2\" class=\"c{}\"/>\n", x, y - 11,
                     width, colour % kColours);
}

/// Speed-ups in doublings from 1×, so that a loss points left and 20× leaves 1.5× visible.
struct Axis {
  int lowest = 0;
  int highest = 1;

  void include(double speedup) {
    // A loss of a few per cent fits in the margin.
    lowest = std::min(lowest, static_cast<int>(std::floor(std::log2(speedup) + 0.1)));
    highest = std::max(highest, static_cast<int>(std::ceil(std::log2(speedup))));
  }
  double x(double speedup) const {
    return kPlotLeft + (kPlotRight - kPlotLeft) * (std::log2(speedup) - lowest) / (highest - lowest);
  }
};

std::string grid(const Axis& axis, int top, int bottom) {
  std::string svg;
  for (int power = axis.lowest; power <= axis.highest; ++power) {
    const double x = axis.x(std::exp2(power));
    svg += fmt::format("<line x1=\"{0:.1f}\" x2=\"{0:.1f}\" y1=\"{1}\" y2=\"{2}\" class=\"{3}\"/>\n", x, top, bottom,
                       power == 0 ? "one" : "");
    svg += text_at(x - 7, bottom + kLine, "faint", fmt::format("{:g}×", std::exp2(power)));
  }
  return svg;
}

std::string speedup_bar(const Row& row, const Axis& axis, int y, size_t colour, const std::string& remark) {
  const double left = axis.x(std::min(1.0, *row.rival_speedup));
  const double right = axis.x(std::max(1.0, *row.rival_speedup));
  return bar_at(left, y, std::max(right - left, 2.0), colour) +
         fmt::format(
             "<text x=\"{:.1f}\" y=\"{}\"><tspan class=\"strong\">{}</tspan> "
             "<tspan dx=\"4\" class=\"faint\">{} → {} µs{}</tspan></text>\n",
             right + 7, y, format_speedup(*row.rival_speedup), format_figure(row.rival_us),
             format_figure(row.median_us), xml_escaped(remark));
}

}  // namespace

std::string svg_chart(const Overview& overview) {
  if (overview.headline.empty()) {
    throw UsageError("--svg charts speed-ups, and these files have none; `fusebench run` measures them");
  }
  const std::string title =
      fmt::format("Speed-up over what a user would otherwise run ({} mode, {} cache)", overview.mode, overview.cache);
  int y = kMargin + 12;
  std::string body = text_at(kMargin, y, "strong", title);
  y += 4;
  for (size_t i = 0; i < overview.charted.size(); ++i) {
    const Target& target = overview.charted[i];
    y += kLine;
    body += bar_at(kMargin, y, 13, i);
    body += text_at(kMargin + 19, y, "",
                    fmt::format("{}: {}{}", target.backend, target.device, target.is_gpu ? "" : " (not a GPU)"));
  }

  Axis axis;
  for (const CaseSavings& one : overview.headline) {
    for (const Row* row : one.fused) {
      if (row) axis.include(*row->rival_speedup);
    }
  }
  const int top = y += kGap;
  for (const CaseSavings& one : overview.headline) {
    const Row& first = **std::ranges::find_if(one.fused, [](const Row* row) { return row != nullptr; });
    body += text_at(kMargin, y + kLine, "strong", fmt::format("{}, {}", one.op, one.label));
    body += text_at(kMargin, y + 2 * kLine - 2, "faint", "against " + first.rival.value_or(""));
    for (size_t i = 0; i < one.fused.size(); ++i) {
      const Row* row = one.fused[i];
      if (!row) continue;
      const std::string remark = row->rival == first.rival ? "" : ", against " + row->rival.value_or("");
      body += speedup_bar(*row, axis, y + kLine * static_cast<int>(i + 1), i, remark);
    }
    y += kLine * std::max(2, static_cast<int>(one.fused.size())) + kGap;
  }
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" role=\"img\">\n"
      "<title>{2}</title>\n{3}<rect width=\"{0}\" height=\"{1}\" rx=\"6\" class=\"page\"/>\n{4}{5}</svg>\n",
      kWidth, y + kLine + kMargin, xml_escaped(title), kStyle, grid(axis, top, y), body);
}

}  // namespace fusebench
