#include "fuzz/properties.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string_view>

#include "io/formats/hdf5/process/receiver.hpp"
#include "io/limits.hpp"
#include "io/volume/image_file.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/error.hpp"

namespace tactus::fuzz {
namespace {

bool is_finite(const Millimetres& point) { return std::isfinite(point.x + point.y + point.z); }

bool are_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void check(const io::DetectorFrame& frame, const io::ScanDescription& scan) {
  require(scan.detector.has_value(), "X-ray frames have a detector");
  require(std::max(scan.matrix_x, scan.matrix_y) <= io::kMaxDetectorMatrix, "a frame is within the limit");
  require(std::cmp_equal(frame.pixels(), scan.matrix_x * scan.matrix_y), "a frame has the scan's size");
  const auto* floats = std::get_if<std::vector<float>>(&frame.counts);
  require(floats == nullptr || are_finite(*floats), "counts are finite");
}

void check(const io::KspaceFrame& frame, const io::ScanDescription& scan) {
  const Kspace& kspace = frame.kspace;
  require(std::max(scan.matrix_x, scan.matrix_y) <= io::kMaxMatrix, "an image is within the limit");
  require(kspace.coils > 0 && kspace.coils <= io::kMaxCoils, "the coils are within the limit");
  require(!kspace.trajectory.empty() && kspace.data.size() == kspace.trajectory.size() * kspace.coils,
          "each coil has a sample at each point");
  const auto covariances = std::ssize(scan.noise_covariance);
  require(covariances == 0 || covariances == std::lround(std::pow(std::round(std::sqrt(covariances)), 2)),
          "the noise covariance is square");
}

void check(const Volume& volume) {
  const auto& [size, origin, steps] = volume.grid;
  require(std::ranges::min(size) > 0 && volume.values.size() == volume.grid.voxels(), "a value a voxel");
  require(is_finite(origin) && std::isnormal(dot(steps[0], cross(steps[1], steps[2]))), "a grid spans space");
}

}  // namespace

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("this does not hold: ") + property);
}

bool accepts(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const Error& error) {
    require(std::strlen(error.what()) > 0, "a refusal gives its cause");
    // A sanitizer's finding in the process that reads HDF5 comes as such an Error.
    require(std::string_view(error.what()).find(io::hdf5::kLibraryFault) == std::string_view::npos,
            "no sound HDF5 file ends its reader");
    return false;
  }
}

bool any_accepts(std::initializer_list<std::function<void()>> parsers) {
  return std::ranges::count_if(parsers, accepts) > 0;
}

std::vector<std::string_view> parts_of(std::string_view input, std::size_t count) {
  constexpr std::string_view kCut = "\n--8<--\n";
  std::vector<std::string_view> parts(count);
  for (std::string_view& part : parts) {
    part = input.substr(0, input.find(kCut));
    input.remove_prefix(std::min(input.size(), part.size() + kCut.size()));
  }
  return parts;
}

std::filesystem::path written(const std::filesystem::path& path, std::string_view bytes) {
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << bytes), "the input can be written");
  return path;
}

std::vector<io::Frame> check_frames(io::FrameSource& source) {
  constexpr std::size_t kMostFrames = 8;
  std::vector<io::Frame> frames;
  for (io::Frame frame; frames.size() < kMostFrames && source.next(frame); frames.push_back(frame)) {
    const io::ScanDescription& scan = source.description();
    require(scan.matrix_x > 0 && scan.matrix_y > 0, "an image has pixels");
    std::visit([&](const auto& either) { check(either, scan); }, frame);
    require(source.progress() >= 0 && source.progress() <= 1, "progress is a share");
  }
  return frames;
}

void check_frames(const std::filesystem::path& path, const io::SourceOptions& options) {
  check_frames(*io::open_frame_source(path, options));
}

void check_views(const std::vector<ViewGeometry>& views) {
  require(!views.empty(), "a geometry has a view");
  for (const auto& [source, detector, u, v] : views) {
    require(is_finite(source) && is_finite(detector) && std::isnormal(dot(detector - source, cross(u, v))),
            "a source lies off its detector's plane");
  }
}

bool accepts_volume(const std::filesystem::path& path) {
  std::vector<std::string> notes;
  return any_accepts({[&] {
                        const Volume volume = io::read_volume(path, notes, {.units = "hu"});
                        check(volume);
                        require(are_finite(volume.values), "a CT's values are finite");
                      },
                      [&] { check(io::read_volume(path, notes, {.axes = "RAS"})); },
                      [&] { check(io::read_image(path, notes).volume); }});
}

}  // namespace tactus::fuzz
