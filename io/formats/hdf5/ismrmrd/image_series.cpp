// ISMRMRD image series as X-ray frames.
#include <cmath>

#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/ismrmrd/mrd_types.hpp"
#include "io/formats/hdf5/xray/detector_layouts.hpp"
#include "io/limits.hpp"
#include "io/mrd/frame_attributes.hpp"
#include "io/mrd/image.hpp"

namespace tactus::io::hdf5 {
namespace {

/// The headers and attributes that go with the pixels of one series.
class SeriesRecords {
 public:
  SeriesRecords(std::filesystem::path path, hid_t scan, const std::string& series)
      : path_(std::move(path)),
        headers_(open_list(scan, series + "/header")),
        attributes_(open_list(scan, series + "/attributes")),
        heap_(attributes_) {
    check_members_fit(make(H5Dget_type, headers_));
  }

  mrd::ImageHeader header(hsize_t index) const {
    return read_row<mrd::ImageHeader>(headers_, header_type_, index);
  }

  mrd::FrameAttributes attributes(hsize_t index) {
    const auto reference = read_row<HeapReference>(attributes_, reference_type_, index);
    if (reference.elements > kMaxHeaderBytes) throw Hdf5Error("its attributes are implausibly long");
    const std::span<const std::byte> bytes = heap_.read(reference, 1);
    return on_behalf_of(path_, [&] {
      return mrd::parse_frame_attributes({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    });
  }

 private:
  static Handle open_list(hid_t scan, const std::string& name) {
    Handle list = open_dataset(scan, name);
    if (dimensions(list).size() != 1) throw Hdf5Error(fmt::format("{:?} is not a list", name));
    return list;
  }

  template <class Row>
  static Row read_row(hid_t list, hid_t type, hsize_t index) {
    Row row{};
    const RowSelection selection(list, index, 1);
    call(H5Dread, list, type, selection.in_memory, selection.in_file, H5P_DEFAULT, &row);
    return row;
  }

  std::filesystem::path path_;
  Handle headers_;
  Handle attributes_;
  Handle header_type_ = image_header_type();
  Handle reference_type_ = heap_reference_type();
  GlobalHeap heap_;
};

std::vector<std::string> series_in(hid_t file, const std::string& group) {
  std::vector<std::string> names = children(file, group);
  std::erase_if(names, [&](const std::string& name) {
    const auto has = [&](const char* list) {
      return exists(file, fmt::format("{}/{}/{}", group, name, list));
    };
    return !has("data") || !has("header") || !has("attributes");
  });
  return names;
}

DetectorDescription describe_series_detector(SeriesRecords& records, const Stack& stack) {
  const hsize_t last = stack.frames() - 1;  // The last frame is the likeliest to be an image.
  const std::array<float, 3> field_of_view_mm = records.header(last).field_of_view;
  const auto [x_mm, y_mm, thickness_mm] = field_of_view_mm;
  DetectorDescription detector;
  if (x_mm > 0 && y_mm > 0 && std::isfinite(x_mm + y_mm)) {
    detector.pixel_spacing_mm = {x_mm / stack.storage().matrix.width, y_mm / stack.storage().matrix.height};
  }
  const mrd::FrameAttributes attributes = records.attributes(last);
  detector.frame_time_ms = attributes.frame_time_ms;
  detector.full_scale = attributes.full_scale.value_or(0);
  detector.window = attributes.window;
  detector.shown_inverted = attributes.shown_inverted;
  detector.meaning = attributes.derivation.meaning;
  detector.once_lossy = attributes.once_lossy;
  detector.is_mr = attributes.is_mr;
  if (thickness_mm > 0 && std::isfinite(thickness_mm)) detector.slice_thickness_mm = thickness_mm;
  return detector;
}

}  // namespace

Layout find_image_series(const std::filesystem::path& path, hid_t file, Notes& notes) {
  std::vector<std::string> groups = children(file);
  std::erase_if(groups, [&](const std::string& group) { return series_in(file, group).empty(); });
  if (groups.empty()) return {};
  const Handle scan = open_one_scan(file, groups, notes);
  const std::vector<std::string> names = series_in(scan, ".");
  if (names.size() > 1) notes.say(fmt::format("{} image series are read one after the other", names.size()));

  Layout layout;
  for (const std::string& series : names) {
    const auto stack = std::make_shared<Stack>(path, scan, series + "/data");
    const auto records = std::make_shared<SeriesRecords>(path, scan, series);
    if (stack->frames() > 0) {
      layout.detector = describe_series_detector(*records, *stack);
      layout.is_linearized = records->attributes(stack->frames() - 1).is_linearized;
    }
    layout.ranges.push_back({stack, 0, stack->frames(), [records](hsize_t index, DetectorFrame& frame) {
                               const mrd::ImageHeader header = records->header(index);
                               const mrd::FrameAttributes attributes = records->attributes(index);
                               frame.label.series = {header.slice, header.contrast, header.set};
                               frame.label.measurement_uid = header.measurement_uid;
                               frame.label.acquisition_time_stamp = header.acquisition_time_stamp;
                               frame.label.physiology_time_stamp = header.physiology_time_stamp;
                               frame.label.geometry = mrd::geometry_of(header);
                               mrd::copy_times(attributes, frame.label);
                               frame.label.is_held = attributes.is_held;
                               frame.label.carm = attributes.carm;
                               frame.exposure = attributes.exposure;
                               frame.temperature_c = attributes.temperature_c;
                               return true;
                             }});
  }
  return layout;
}

}  // namespace tactus::io::hdf5
