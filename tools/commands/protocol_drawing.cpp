#include "tools/commands/protocol_drawing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/text.hpp"

namespace tactus::tools {
namespace {

using protocols::PortReference;
using protocols::ProtocolStage;

constexpr int kRowPx = 76;
constexpr int kBoxHeightPx = 40;
constexpr int kLetterPx = 8;
constexpr int kStagesLeftPx = 130;
constexpr int kTopPx = 56;
constexpr int kGapPx = 190;

constexpr const char* kPreamble =
    R"(<style>text{font:13px monospace;text-anchor:middle;fill:#111}.note{font-size:11px;fill:#555}
.start{text-anchor:start}rect{fill:#e8eef7;stroke:#456}.own{fill:#fdf0d5}.buffer{fill:#e4f4e4}.output{stroke-width:3}
.loop{fill:none;stroke:#a33;stroke-dasharray:5 3}path{fill:none;stroke:#456;marker-end:url(#head)}.write{stroke:#b60}</style>
<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><polygon points="0,0 8,4 0,8" fill="#456"/></marker>
<rect width="100%" height="100%" style="fill:#fff;stroke:none"/>
)";

class Drawing {
 public:
  explicit Drawing(const protocols::Protocol& protocol) : protocol_(protocol) {
    rows_["scan"] = 0;
    for (const ProtocolStage& stage : protocol.stages) {
      box_px_ = std::max(box_px_, kLetterPx * static_cast<int>(stage.name.size() + 3));
      if (stage.body.empty() && !stage.is_buffer()) rows_[stage.name] = ++last_row_;
    }
    // A buffer stands beside its first user, or as near below as there is room.
    int free_row = 0;
    for (const ProtocolStage& stage : protocol.stages) {
      for (const PortReference& link : stage.links) {
        if (!rows_.contains(link.name.text) && rows_.contains(stage.name) &&
            !buffer_rows_.contains(link.name.text))
          free_row = 1 + (buffer_rows_[link.name.text] = std::max(free_row, rows_.at(stage.name)));
      }
    }
    for (const ProtocolStage& stage : protocol.stages) {
      if (stage.is_buffer() && !buffer_rows_.contains(stage.name)) buffer_rows_[stage.name] = free_row++;
    }
    last_row_ = std::max(last_row_, free_row - 1);
  }

  std::string svg() {
    add_box("scan", name_of(protocol_.scan_type), "");
    for (const ProtocolStage& stage : protocol_.stages) {
      if (!stage.body.empty()) {
        add_loop(stage);
        continue;
      }
      const bool is_own = stage.kind.name == "kernel" || stage.kind.name == "host";
      add_box(stage.name, stage.kind.name, stage.is_buffer() ? "buffer" : is_own ? "own" : "");
      for (const PortReference& link : stage.links) {
        if (link.use != PortReference::Use::kShape) add_arrow(link, rows_.at(stage.name));
      }
    }
    const int width =
        std::max((buffer_rows_.empty() ? right_px() : buffers_left_px() + box_px_) + kStagesLeftPx,
                 kLetterPx * static_cast<int>(protocol_.name.size() + 4));
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}">{}<text class="start" x="16" y="26">{}</text>{}</svg>)",
        width, top_px(last_row_ + 1), kPreamble, io::xml_escaped(protocol_.name), body_);
  }

 private:
  static int top_px(int row) { return kTopPx + row * kRowPx; }
  static int middle_px(int row) { return top_px(row) + kBoxHeightPx / 2; }
  int right_px() const { return kStagesLeftPx + box_px_; }
  int buffers_left_px() const { return right_px() + kGapPx; }

  void add_box(const std::string& name, const std::string& kind, const std::string& style) {
    const bool is_stage = rows_.contains(name);
    const int left = is_stage ? kStagesLeftPx : buffers_left_px();
    const int top = top_px((is_stage ? rows_ : buffer_rows_).at(name));
    const bool is_output = std::ranges::count(protocol_.outputs, name, &protocols::Entry::text) > 0;
    body_ +=
        fmt::format(R"(<rect class="{0}{1}" x="{2}" y="{3}" width="{4}" height="{5}" rx="5"/>
<text x="{6}" y="{7}">{8}</text><text class="note" x="{6}" y="{9}">{10}{11}</text>
)",
                    style, is_output ? " output" : "", left, top, box_px_, kBoxHeightPx, left + box_px_ / 2,
                    top + 17, io::xml_escaped(name), top + 32, kind, is_output ? ", output" : "");
  }

  void add_arrow(const PortReference& link, int row) {
    if (const auto buffer = buffer_rows_.find(link.name.text); buffer != buffer_rows_.end()) {
      const bool writes = link.use == PortReference::Use::kWrite;
      const int shift = writes ? 7 : -7;
      std::pair from{buffers_left_px(), middle_px(buffer->second) + shift};
      std::pair to{right_px(), middle_px(row) + shift};
      if (writes) std::swap(from, to);
      body_ += fmt::format(R"(<path class="{0}" d="M{1} {2}C{3} {2} {3} {5} {4} {5}"/>)",
                           writes ? "write" : "read", from.first, from.second, right_px() + kGapPx / 2,
                           to.first, to.second);
    } else if (const int from = rows_.at(link.name.text); from == row - 1) {
      body_ += fmt::format(R"(<path d="M{} {}V{}"/>)", kStagesLeftPx + box_px_ / 2,
                           top_px(from) + kBoxHeightPx, top_px(row));
    } else {
      body_ += fmt::format(R"(<path d="M{0} {1}C{2} {1} {2} {3} {0} {3}"/>)", kStagesLeftPx, middle_px(from),
                           kStagesLeftPx - std::min(30 + 15 * (row - from), 150), middle_px(row));
    }
  }

  /// Inner loops come first, and an outer one goes around them.
  void add_loop(const ProtocolStage& loop) {
    Frame frame{last_row_, 0, 0};
    for (const protocols::Entry& member : loop.body) {
      const Frame inner = frames_.contains(member.text)
                              ? frames_.at(member.text)
                              : Frame{rows_.at(member.text), rows_.at(member.text), 0};
      frame = {std::min(frame.first_row, inner.first_row), std::max(frame.last_row, inner.last_row),
               std::max(frame.depth, inner.depth + 1)};
    }
    frames_[loop.name] = frame;
    const int margin = 4 + 5 * frame.depth;
    const int top = top_px(frame.first_row) - margin;
    const auto until = std::ranges::find(loop.links, PortReference::Use::kRead, &PortReference::use);
    body_ += fmt::format(
        R"(<rect class="loop" x="{}" y="{}" width="{}" height="{}" rx="9"/><text class="note start" x="{}" y="{}">loop {}{}</text>)",
        kStagesLeftPx - margin, top, box_px_ + 2 * margin,
        top_px(frame.last_row) + kBoxHeightPx + margin - top, kStagesLeftPx + box_px_ / 2 + 8,
        top - 4 * frame.depth, io::xml_escaped(loop.name),
        until == loop.links.end() ? "" : ", until " + io::xml_escaped(until->name.text));
  }

  struct Frame {
    int first_row;
    int last_row;
    int depth;
  };

  const protocols::Protocol& protocol_;
  int box_px_ = 190;
  int last_row_ = 0;
  std::map<std::string, int> rows_;
  std::map<std::string, int> buffer_rows_;
  std::map<std::string, Frame> frames_;
  std::string body_;
};

}  // namespace

std::string draw_protocol(const protocols::Protocol& protocol) { return Drawing(protocol).svg(); }

}  // namespace tactus::tools
