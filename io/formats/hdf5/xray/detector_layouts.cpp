// Data Exchange and NXtomo, the two conventions of synchrotrons.
#include "io/formats/hdf5/xray/detector_layouts.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>

#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/xray/data_exchange.hpp"

namespace tactus::io::hdf5 {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

// Data Exchange defaults to SI units, which come first. Names also match in the plural.
constexpr auto kMillimetres = std::to_array<Unit>({{"", 1e3},
                                                   {"m", 1e3},
                                                   {"meter", 1e3},
                                                   {"metre", 1e3},
                                                   {"cm", 10},
                                                   {"mm", 1},
                                                   {"millimeter", 1},
                                                   {"millimetre", 1},
                                                   {"um", 1e-3},
                                                   {"\u00b5m", 1e-3},
                                                   {"\u03bcm", 1e-3},
                                                   {"micron", 1e-3},
                                                   {"micrometer", 1e-3},
                                                   {"micrometre", 1e-3},
                                                   {"nm", 1e-6},
                                                   {"nanometer", 1e-6},
                                                   {"nanometre", 1e-6}});
constexpr auto kMilliseconds = std::to_array<Unit>(
    {{"", 1e3}, {"s", 1e3}, {"second", 1e3}, {"ms", 1}, {"millisecond", 1}, {"us", 1e-3}});
constexpr auto kCounts = std::to_array<Unit>({{"", 1}, {"count", 1}});

/// Returns the first number of a dataset, if it is there and positive.
std::optional<double> read_quantity(hid_t parent, const std::string& name, std::span<const Unit> units,
                                    double most, Notes& notes) {
  if (!resolves(parent, name)) return std::nullopt;
  Column column(parent, name);
  if (column.size() == 0 || !(column.at(0) > 0)) return std::nullopt;
  const std::string stated = column.units();
  for (const auto& [unit, size] : units) {
    const bool matches = stated == unit || (unit.size() > 2 && stated == std::string(unit) + 's');
    if (matches && size * column.at(0) <= most) return size * column.at(0);
  }
  notes.say(
      stated.empty() && !units.front().name.empty()
          ? fmt::format("{:?} is ignored, as it has no units", name)
          : fmt::format("{:?} is ignored: {} in units of {:?} makes no sense", name, column.at(0), stated));
  return std::nullopt;
}

/// A dataset with one number for each frame, or one for all.
struct FrameNumbers {
  FrameNumbers(hid_t file, const std::string& name, hsize_t frames, Notes& notes) {
    if (resolves(file, name)) column = std::make_shared<Column>(file, name);
    if (column && (column->size() == 0 || (column->size() != 1 && column->size() != frames))) {
      notes.say(fmt::format("\"{}\" is ignored, as it does not have one value a frame", name));
      column.reset();
    }
  }

  double at(hsize_t index) const { return column ? column->at(std::min(index, column->size() - 1)) : NAN; }

  std::shared_ptr<Column> column;
};

std::function<CarmPosition(hsize_t)> carm_positions(hid_t file, const char* group, hsize_t frames,
                                                    Notes& notes) {
  const auto open = [&](const char* name) {
    return FrameNumbers(file, fmt::format("{}/{}", group, name), frames, notes);
  };
  std::vector<FrameNumbers> numbers;
  numbers.reserve(kCarmNumbers.size());
  for (const CarmNumber& number : kCarmNumbers) numbers.push_back(open(number.name));
  return [numbers, orientations = open(kExchangeOrientation), planes = open(kExchangePlane)](hsize_t index) {
    CarmPosition position;
    for (std::size_t number = 0; number < numbers.size(); ++number)
      kCarmNumbers[number].set(position, numbers[number].at(index));
    if (const double stated = orientations.at(index); stated >= 0 && stated < kDetectorOrientations.size())
      position.orientation = static_cast<std::int8_t>(stated);
    position.is_second_plane = planes.at(index) == 1;
    return position;
  };
}

FrameRange exchange_range(const std::filesystem::path& path, hid_t file, const ExchangeStack& names,
                          Notes& notes) {
  const auto stack = std::make_shared<Stack>(path, file, names.frames);
  const FrameNumbers temperatures(file, names.temperatures, stack->frames(), notes);
  const bool in_kelvin = temperatures.column && temperatures.column->units().starts_with('k');
  const auto carm_at = carm_positions(file, names.carm, stack->frames(), notes);
  return {stack, 0, stack->frames(), [=](hsize_t index, DetectorFrame& frame) {
            constexpr double kZeroCelsiusK = 273.15;
            frame.exposure = names.exposure;
            const float celsius = temperatures.at(index) - in_kelvin * kZeroCelsiusK;
            if (std::isfinite(celsius)) frame.temperature_c = celsius;
            frame.label.carm = carm_at(index);
            return true;
          }};
}

void add_keyed_groups(hid_t file, const std::string& group, int levels, std::vector<std::string>& found) {
  for (const std::string& name : {group + "/instrument/detector", group}) {
    if (exists(file, name + "/data") && exists(file, name + "/image_key")) return found.push_back(name);
  }
  if (levels == 0) return;
  for (const std::string& child : children(file, group))
    add_keyed_groups(file, fmt::format("{}/{}", group, child), levels - 1, found);
}

/// Finds a group with `data` and `image_key`. Beamlines nest and name their entries freely, and link the same
/// pair into several groups of an entry; the detector's group is the one with the pixel size. Counters such
/// as an ammeter have the pair too, often in files that were not copied along.
std::optional<std::string> find_keyed_group(hid_t file, const std::string& entry, int levels) {
  std::vector<std::string> groups;
  add_keyed_groups(file, entry, levels, groups);
  const auto rank = [&](const std::string& group) {
    if (!resolves(file, group + "/data")) return group.ends_with("/detector") ? 3 : 1;
    const Handle data = make(H5Oopen, file, (group + "/data").c_str(), H5P_DEFAULT);
    if (H5Iget_type(data) != H5I_DATASET) return 0;
    const std::vector<hsize_t> sizes = dimensions(data);
    return sizes.size() > 2 && sizes.back() > 1 ? 2 : 0;
  };
  if (groups.empty()) return std::nullopt;
  return *std::ranges::max_element(groups, {}, rank);
}

/// Keeps the file's order, but darks or flats that only follow the first image are brought before it.
std::vector<FrameRange> keyed_ranges(const std::shared_ptr<Stack>& stack, const std::shared_ptr<Column>& keys,
                                     Notes& notes) {
  using Wanted = std::vector<Exposure>;
  const auto range = [&](hsize_t first, hsize_t end, const Wanted& wanted) {
    return FrameRange{stack, first, end, [=](hsize_t index, DetectorFrame& frame) {
                        const std::optional<Exposure> exposure = exposure_by_key(keys->at(index));
                        frame.exposure = exposure.value_or(Exposure::kImage);
                        return exposure && std::count(wanted.begin(), wanted.end(), *exposure) > 0;
                      }};
  };
  const hsize_t end = stack->frames();
  hsize_t first_image = end;
  Wanted late{Exposure::kDark, Exposure::kFlat};
  for (hsize_t index = 0; index < end; ++index) {
    const std::optional<Exposure> exposure = exposure_by_key(keys->at(index));
    if (!exposure) notes.count("frames that image_key marks as invalid, which are skipped");
    if (exposure == Exposure::kImage) first_image = std::min(first_image, index);
    if (exposure && index < first_image) std::erase(late, *exposure);
  }
  std::vector<FrameRange> ranges{range(0, first_image, {Exposure::kDark, Exposure::kFlat})};
  Wanted in_place{Exposure::kImage, Exposure::kDark, Exposure::kFlat};
  for (const Exposure exposure : late) {
    ranges.insert(exposure == Exposure::kDark ? ranges.begin() : ranges.end(),
                  range(first_image, end, {exposure}));
    std::erase(in_place, exposure);
  }
  ranges.push_back(range(first_image, end, in_place));
  return ranges;
}

/// NeXus has no default units, so there a length or a time without them is unknown.
DetectorDescription describe_detector(hid_t file, const std::string& group, bool has_default_units,
                                      Notes& notes) {
  constexpr double kWidestPixelMm = 50;
  constexpr double kUnlimited = 1e30;
  const auto quantity = [&](const std::string& name, std::span<const Unit> units, double most) {
    return read_quantity(file, group + "/" + name, units, most, notes);
  };
  const auto is_set = [&](const char* name) { return quantity(name, kCounts, 1).has_value(); };
  const std::size_t first_unit = has_default_units ? 0 : 1;
  const auto spacing_mm = [&](const std::string& axis) -> float {
    for (const std::string& name :
         {"actual_pixel_size_" + axis, "pixel_size_" + axis, axis + "_pixel_size"}) {
      if (const std::optional<double> size_mm =
              quantity(name, std::span(kMillimetres).subspan(first_unit), kWidestPixelMm))
        return *size_mm;
    }
    return 0;
  };
  const auto counts = [&](const char* name) -> float {
    return quantity(name, kCounts, kUnlimited).value_or(0);
  };
  const float x_mm = spacing_mm("x");
  const float y_mm = spacing_mm("y");
  return {.full_scale = counts("saturation_value"),
          .shown_inverted = is_set("shown_inverted"),
          // Pixels are square if one side is stated.
          .pixel_spacing_mm = {x_mm > 0 ? x_mm : y_mm, y_mm > 0 ? y_mm : x_mm},
          .frame_time_ms = quantity("frame_time", std::span(kMilliseconds).subspan(first_unit), kUnlimited),
          .once_lossy = is_set("once_lossy"),
          .meaning = {is_set("processed_for_display") ? PixelValues::kDisplay
                      : is_set("line_integrals")      ? PixelValues::kAttenuation
                                                      : PixelValues::kLinear,
                      is_set("subtracted"), is_set("assumed_decades")},
          .window = {counts("window_low"), counts("window_high")}};
}

}  // namespace

std::optional<Exposure> exposure_by_key(double image_key) {
  if (image_key == 0) return Exposure::kImage;
  if (image_key == 1) return Exposure::kFlat;
  return image_key == 2 ? std::optional(Exposure::kDark) : std::nullopt;
}

std::vector<std::string> find_keyed_groups(hid_t file) {
  constexpr int kLevels = 3;
  std::vector<std::string> groups;
  for (const std::string& entry : children(file)) {
    if (const auto group = find_keyed_group(file, entry, kLevels)) groups.push_back(*group);
  }
  return groups;
}

Layout find_data_exchange(const std::filesystem::path& path, hid_t file, Notes& notes) {
  Layout layout;
  for (const ExchangeStack& names : kExchangeStacks) {
    if (exists(file, names.frames)) layout.ranges.push_back(exchange_range(path, file, names, notes));
  }
  if (!layout.ranges.empty()) layout.detector = describe_detector(file, kExchangeDetector, true, notes);
  return layout;
}

Layout find_nxtomo(const std::filesystem::path& path, hid_t file, Notes& notes) {
  const std::vector<std::string> groups = find_keyed_groups(file);
  if (groups.empty()) return {};
  const std::string& group = groups.front();
  if (groups.size() > 1)
    notes.say(fmt::format("the file holds {} entries; only {:?} is read", groups.size(), group));
  const auto stack = std::make_shared<Stack>(path, file, group + "/data");
  refuse_if_dangling(path, file, group + "/image_key");
  const auto keys = std::make_shared<Column>(file, group + "/image_key");
  if (keys->size() != stack->frames()) {
    fail_in(path, "has {} frames but {} values of image_key; export it again", stack->frames(), keys->size());
  }
  return {keyed_ranges(stack, keys, notes), describe_detector(file, group, false, notes)};
}

}  // namespace tactus::io::hdf5
