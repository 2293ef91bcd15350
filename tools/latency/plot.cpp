#include <fmt/format.h>

#include <pugixml.hpp>
#include <sstream>

#include "io/text/text.hpp"
#include "tools/latency/reports.hpp"
#include "tools/latency/verdict.hpp"

namespace tactus::tools {
namespace {

constexpr double kWidth = 960;
constexpr double kMargin = 20;
constexpr double kLeft = 70;
constexpr double kRight = kWidth - kMargin;
constexpr double kTop = 135;
constexpr double kBottom = 385;
constexpr double kPartsTop = 460;
constexpr double kLineHeight = 22;

constexpr const char* kInk = "#222";
constexpr const char* kGrid = "#ddd";
constexpr const char* kBlue = "#0b62a4";
constexpr const char* kPaleBlue = "#7fb2d9";
constexpr const char* kRed = "#c0392b";

class Drawing {
 public:
  explicit Drawing(double height) : svg_(document_.append_child("svg")) {
    set(svg_, "xmlns", "http://www.w3.org/2000/svg", "width", kWidth, "height", height, "font-family",
        "sans-serif", "font-size", 13);
    add("rect", "width", kWidth, "height", height, "fill", "white");
  }

  /// Takes the names and values of attributes in turns.
  template <class... Attributes>
  pugi::xml_node add(const char* tag, const Attributes&... attributes) {
    const pugi::xml_node node = svg_.append_child(tag);
    set(node, attributes...);
    return node;
  }

  void text(double x, double y, const std::string& words, const char* anchor = "start",
            const char* colour = kInk) {
    add("text", "x", x, "y", y, "text-anchor", anchor, "fill", colour).text() = words.c_str();
  }

  std::string finish() const {
    std::ostringstream out;
    document_.save(out, "");
    return out.str();
  }

 private:
  template <class Value, class... More>
  static void set(pugi::xml_node node, const char* name, const Value& value, const More&... more) {
    node.append_attribute(name) = fmt::format("{}", value).c_str();
    if constexpr (sizeof...(more) > 0) set(node, more...);
  }

  pugi::xml_document document_;
  pugi::xml_node svg_;
};

/// Returns 1, 2 or 5 times a power of ten, for at most eight ticks.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double factor : {1, 2, 5}) {
    if (range <= 8 * factor * power) return factor * power;
  }
  return 10 * power;
}

void draw_history(Drawing& drawing, const FrameStatistics& frames, double deadline_ms) {
  const LatencyHistory& history = frames.whole_scan;
  const double end_s = 1.02 * history.middle_s(history.buckets().back());
  const double top_ms = 1.15 * std::max(frames.latencies.most_ms(), deadline_ms);
  const auto x_of = [&](double time_s) { return std::round(kLeft + (kRight - kLeft) * time_s / end_s); };
  const auto y_of = [&](double ms) { return std::round(kBottom - (kBottom - kTop) * ms / top_ms); };

  for (int tick = 0; tick * tick_step(top_ms) <= top_ms; ++tick) {
    const double ms = tick * tick_step(top_ms);
    drawing.add("path", "d", fmt::format("M{} {}H{}", kLeft, y_of(ms), kRight), "stroke", kGrid);
    drawing.text(kLeft - 6, y_of(ms) + 4, fmt::format("{:.6g} ms", ms), "end");
  }
  for (int tick = 0; tick * tick_step(end_s) <= end_s; ++tick)
    drawing.text(x_of(tick * tick_step(end_s)), kBottom + 18,
                 fmt::format("{:.6g} s", tick * tick_step(end_s)), "middle");

  std::string means;
  std::string peaks;
  for (const LatencyHistory::Bucket& bucket : history.buckets()) {
    const double x = x_of(history.middle_s(bucket));
    if (bucket.dropped > 0) drawing.text(x, kTop + 8, "×", "middle", kRed);
    if (bucket.late > 0) drawing.text(x, y_of(bucket.most_ms) + 3, "▲", "middle", kRed);
    if (bucket.images() == 0) continue;
    means += fmt::format("{},{} ", x, y_of(bucket.sum_ms / bucket.images()));
    peaks += fmt::format("{},{} ", x, y_of(bucket.most_ms));
  }
  drawing.add("polyline", "points", peaks, "fill", "none", "stroke", kPaleBlue);
  drawing.add("polyline", "points", means, "fill", "none", "stroke", kBlue, "stroke-width", 2);
  drawing.add("path", "d", fmt::format("M{} {}H{}", kLeft, y_of(deadline_ms), kRight), "stroke", kRed,
              "stroke-dasharray", "6 4");
  drawing.text(kRight, kTop - 10,
               fmt::format("thick: mean · thin: maximum · dashed: deadline, {} ms · ▲ late · × dropped",
                           ms_text(deadline_ms)),
               "end");
}

void draw_parts(Drawing& drawing, const std::vector<PartStatistics>& parts) {
  constexpr double kBarsLeft = 300;
  constexpr double kBarsWidth = 440;
  double total_ms = 0;
  for (const PartStatistics& part : parts) total_ms += part.mean_ms();

  drawing.text(kMargin, kPartsTop - kLineHeight, "Where the time goes, in ms");
  drawing.text(kRight - 90, kPartsTop - kLineHeight, "mean", "end");
  drawing.text(kRight, kPartsTop - kLineHeight, "maximum", "end");
  double x = kBarsLeft;
  double y = kPartsTop;
  for (const PartStatistics& part : parts) {
    const double width = kBarsWidth * part.mean_ms() / total_ms;
    drawing.text(kBarsLeft - 10, y, part.name, "end");
    drawing.add("rect", "x", x, "y", y - 12, "width", std::max(width, 1.0), "height", 15, "fill",
                part.kind == PartKind::kStage ? kBlue : kPaleBlue);
    drawing.text(kRight - 90, y, ms_text(part.mean_ms()), "end");
    drawing.text(kRight, y, ms_text(part.most_ms), "end");
    x += width;
    y += kLineHeight;
  }
}

}  // namespace

std::string plot_latency(const FrameStatistics& frames, double deadline_ms, const std::string& title) {
  const TimingVerdict verdict = judge_whole_scan(frames);
  const LatencyHistogram& latencies = frames.latencies;
  Drawing drawing(kPartsTop + kLineHeight * static_cast<double>(frames.parts.size()));
  drawing.text(kMargin, 28, io::printable(title));
  drawing.text(kMargin, 28 + kLineHeight,
               fmt::format("{:.1f} frames a second. Latency in ms: median {}, 99% {}, 99.9% {}, maximum {}.",
                           verdict.frames_per_second, ms_text(latencies.quantile_ms(0.5)),
                           ms_text(latencies.quantile_ms(0.99)), ms_text(latencies.quantile_ms(0.999)),
                           ms_text(latencies.most_ms())));
  const char* colour = verdict.state == TimingVerdict::State::kMissing ? kRed : kInk;
  drawing.text(kMargin, 28 + 2 * kLineHeight, verdict.summary + ".", "start", colour);
  drawing.text(kMargin, 28 + 3 * kLineHeight, verdict.reason, "start", colour);
  if (frames.origin) draw_history(drawing, frames, deadline_ms);
  draw_parts(drawing, frames.parts);
  return drawing.finish();
}

}  // namespace tactus::tools
