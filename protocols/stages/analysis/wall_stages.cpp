// Stages that find and track a heart's wall; see docs/heart-wall.md.
#include <fmt/core.h>

#include "io/limits.hpp"
#include "protocols/stages/analysis/wall_stage_kinds.hpp"
#include "recon/analysis/speckle_diffusion.hpp"
#include "recon/analysis/wall_search.hpp"
#include "recon/analysis/wall_tracker.hpp"

namespace tactus::protocols {
namespace {

using namespace analysis;

const OutputImage& intensities(const StageContext& context) {
  const auto& image = std::get<OutputImage>(context.input);
  if (image.kind != io::ImageKind::kMagnitude && image.kind != io::ImageKind::kTransmission) {
    throw UsageError(fmt::format(
        "the stage '{}' needs magnitudes or intensities, and not phases, complex values or display greys",
        context.name));
  }
  return image;
}

WallImage wall_image(const StageContext& context) {
  const OutputImage& image = intensities(context);
  return {image.matrix, static_cast<const float*>(image.pixels),
          context.settings.text("cavity") == "dark" ? -1.0F : 1.0F};
}

std::optional<std::array<float, 2>> pair_of(const Settings& settings, const std::string& name) {
  const std::vector<double> numbers = settings.numbers(name);
  if (numbers.empty()) return std::nullopt;
  return std::array{static_cast<float>(numbers[0]), static_cast<float>(numbers[1])};
}

template <class Floats>
NamedArray as_row(const Floats* floats, const std::vector<std::string>& columns) {
  return {{ElementType::kFloat, {static_cast<int>(columns.size()), 1, 1}, const_cast<Floats*>(floats)},
          columns};
}

std::vector<std::string> ellipse_columns() {
  std::vector<std::string> names{"quality"};
  for (const char* wall : {"inner", "outer"}) {
    for (const char* part : {"x", "y", "xx", "xy", "yy"})
      names.push_back(fmt::format("{}_{}_px", wall, part));
  }
  return names;
}

std::vector<std::string> track_columns() {
  std::vector<std::string> names{"found",          "quality",         "cavity_area_px2",
                                 "outer_area_px2", "cavity_area_mm2", "outer_area_mm2"};
  for (const char* wall : {"inner", "outer"}) {
    for (int point = 0; point < WallTrack::kPoints; ++point) {
      for (const char* axis : {"x", "y"}) names.push_back(fmt::format("{}_{}_{}_px", wall, point, axis));
    }
  }
  return names;
}

Setting cavity_setting() {
  return {"cavity",
          "bright",
          {"bright", "dark"},
          {},
          "Blood against the wall: bright in most MRI, dark in ultrasound."};
}

class DiffusionStage final : public Stage {
 public:
  explicit DiffusionStage(const StageContext& context)
      : input_(intensities(context)),
        diffusion_(context.stream, input_.matrix, static_cast<const float*>(input_.pixels),
                   {static_cast<int>(*context.settings.number("diffusion_steps")),
                    context.settings.number("speckle")}) {}

  Port output() const override { return with_data(input_, diffusion_.image()); }
  std::vector<StageStep> steps() override {
    return {{"speckle diffusion", [this] { diffusion_.run(); }}};
  }

 private:
  OutputImage input_;
  SpeckleDiffusion diffusion_;
};

class WallSearchStage final : public Stage {
 public:
  explicit WallSearchStage(const StageContext& context)
      : search_(context.stream, wall_image(context), options(context.settings)) {}

  Port output() const override { return as_row(search_.ellipses(), ellipse_columns()); }
  std::vector<StageStep> steps() override {
    return {{"wall search", [this] { search_.run(); }}};
  }

 private:
  static WallSearchOptions options(const Settings& settings) {
    WallSearchOptions result{static_cast<float>(*settings.number("wall_quality")),
                             pair_of(settings, "cavity_radius_px")};
    if (const auto centre = pair_of(settings, "cavity_centre_px"))
      result.cavity_point_px = Point{(*centre)[0], (*centre)[1]};
    return result;
  }

  WallSearch search_;
};

class WallTrackingStage final : public Stage {
 public:
  explicit WallTrackingStage(const StageContext& context)
      : tracker_(context.stream, wall_image(context), ellipses(context), pixel_area_mm2(context)) {}

  Port output() const override { return as_row(tracker_.track(), wall_target().columns); }
  std::vector<StageStep> steps() override {
    return {{"wall tracking", [this] { tracker_.run(); }}};
  }

 private:
  static const WallEllipses* ellipses(const StageContext& context) {
    const Entry& name = context.further_input("ellipses");
    const NamedArray array = context.ports.array(name.text);
    if (array.type != ElementType::kFloat || array.bytes() != sizeof(WallEllipses)) {
      name.refuse(
          fmt::format("'{}' is {}, and not the ellipses of a wall-search", name.text, describe(array)));
    }
    return static_cast<const WallEllipses*>(array.data);
  }

  static std::optional<float> pixel_area_mm2(const StageContext& context) {
    const OutputImage& image = intensities(context);
    std::array<float, 2> size_mm = image.pixel_spacing_mm;
    if (!context.scan.detector && image.matrix == context.matrix()) {
      const std::array<float, 3>& view_mm = context.scan.field_of_view_mm;
      size_mm = {view_mm[0] / image.matrix.width, view_mm[1] / image.matrix.height};
    }
    size_mm = pair_of(context.settings, "pixel_size_mm").value_or(size_mm);
    return size_mm[0] > 0 && size_mm[1] > 0 ? std::optional(size_mm[0] * size_mm[1]) : std::nullopt;
  }

  WallTracker tracker_;
};

}  // namespace

const Target& wall_target() {
  static const Target target{.noun = "wall",
                             .advice =
                                 "if the images show a ventricle's short axis, check the settings cavity, "
                                 "cavity_radius_px and cavity_centre_px",
                             .columns = track_columns()};
  return target;
}

StageKind diffusion_stage() {
  return {"diffusion",
          PortType::kOutputImage,
          PortType::kOutputImage,
          {{"diffusion_steps",
            fmt::format("{}", DiffusionOptions{}.steps),
            {},
            Numbers{1, 200, true},
            "More steps smooth speckle further, and keep edges."},
           {"speckle",
            "auto",
            {"auto"},
            Numbers{0.001, 2},
            "The deviation of uniform tissue as a share of its mean; auto measures it in each frame."}},
          create_stage<DiffusionStage>};
}

StageKind wall_search_stage() {
  return {"wall-search",
          PortType::kOutputImage,
          PortType::kArray,
          {cavity_setting(),
           {"cavity_radius_px",
            "auto",
            {"auto"},
            Numbers{3, io::kMaxDetectorMatrix, false, 2}.in("pixels"),
            "The least and the most for a new cavity; auto is 2% of the image, but at least 5, to 25%."},
           {"cavity_centre_px",
            "auto",
            {"auto"},
            Numbers{0, io::kMaxDetectorMatrix, false, 2}.in("pixels"),
            "The column and row of a point that a new cavity has to contain; auto looks everywhere."},
           {"wall_quality",
            fmt::format("{}", WallSearchOptions{}.least_quality),
            {},
            Numbers{0.02, 1},
            "The least for a new wall; half of it keeps one. Lower finds fainter walls, and false ones."}},
          create_stage<WallSearchStage>};
}

StageKind wall_tracking_stage() {
  StageKind kind{"wall-tracking",
                 PortType::kOutputImage,
                 PortType::kArray,
                 {cavity_setting(),
                  {"pixel_size_mm",
                   "auto",
                   {"auto"},
                   Numbers{1e-4, 100, false, 2}.in("mm"),
                   "A pixel's width and height, for areas in mm²; auto goes by the file."}},
                 create_stage<WallTrackingStage>};
  kind.further_inputs = {"ellipses"};
  return kind;
}

}  // namespace tactus::protocols
