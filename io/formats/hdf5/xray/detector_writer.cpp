#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "io/detector/detector_reader.hpp"
#include "io/formats/hdf5/format.hpp"
#include "io/formats/hdf5/output_file.hpp"
#include "io/formats/hdf5/xray/data_exchange.hpp"

namespace tactus::io {
namespace {

/// The frames of one exposure, with their temperatures and the C-arm's positions.
class StackWriter {
 public:
  StackWriter(const hdf5::OutputFile& file, const hdf5::ExchangeStack& names, Extent matrix, bool floats)
      : file_(file),
        names_(names),
        frames_(file, names.frames, hdf5::make(H5Tcopy, floats ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT16),
                {1, static_cast<hsize_t>(matrix.height), static_cast<hsize_t>(matrix.width)}) {}

  void append(std::span<const std::byte> counts, const DetectorFrame& frame) {
    frames_.append_chunk(counts);
    append_number(names_.temperatures, frame.temperature_c.value_or(NAN));
    const CarmPosition& carm = frame.label.carm;
    const auto append_carm = [&](const char* name, float value) {
      append_number(fmt::format("{}/{}", names_.carm, name), value);
    };
    for (const CarmNumber& number : kCarmNumbers) append_carm(number.name, carm.*number.member);
    append_carm(hdf5::kExchangeOrientation,
                carm.orientation < 0 ? NAN : static_cast<float>(carm.orientation));
    append_carm(hdf5::kExchangePlane, carm.is_second_plane ? 1 : NAN);
  }

  void close() {
    frames_.close();
    for (auto& [name, list] : numbers_) list.close();
  }

 private:
  /// A list begins with the first value that is known, and has NaN where a frame has none.
  void append_number(const std::string& name, float value) {
    constexpr hsize_t kNumbersInChunk = 256;
    if (!numbers_.contains(name)) {
      if (std::isnan(value)) return;
      numbers_.try_emplace(name, file_, name.c_str(), hdf5::make(H5Tcopy, H5T_NATIVE_FLOAT),
                           std::vector{kNumbersInChunk});
    }
    for (hdf5::List& list = numbers_.at(name); list.size() < frames_.size();) {
      const float next = list.size() + 1 == frames_.size() ? value : NAN;
      list.append(&next, 1);
    }
  }

  const hdf5::OutputFile& file_;
  hdf5::ExchangeStack names_;
  hdf5::List frames_;
  std::map<std::string, hdf5::List> numbers_;
};

class ExchangeWriter : public DetectorWriter {
 public:
  ExchangeWriter(const std::filesystem::path& path, const ScanDescription& scan)
      : matrix_(checked_matrix(path, scan.matrix_x, scan.matrix_y)), file_(path) {
    const DetectorDescription detector = scan.detector.value_or(DetectorDescription{});
    const auto write_if_known = [&](const char* name, double value, const char* units) {
      if (value > 0) file_.write_number(fmt::format("{}/{}", hdf5::kExchangeDetector, name), value, units);
    };
    write_if_known("pixel_size_x", detector.pixel_spacing_mm[0], "mm");
    write_if_known("pixel_size_y", detector.pixel_spacing_mm[1], "mm");
    write_if_known("frame_time", detector.frame_time_ms.value_or(0), "ms");
    write_if_known("saturation_value", detector.full_scale, "counts");
    write_if_known("window_low", detector.window[0], "counts");
    write_if_known("window_high", detector.window[1], "counts");
    for (const auto& [name, is_set] :
         {std::pair("shown_inverted", detector.shown_inverted),
          {"once_lossy", detector.once_lossy},
          {"processed_for_display", detector.meaning.values == PixelValues::kDisplay},
          {"line_integrals", detector.meaning.values == PixelValues::kAttenuation},
          {"subtracted", detector.meaning.is_subtracted},
          {"assumed_decades", detector.meaning.has_assumed_decades}})
      write_if_known(name, is_set ? 1 : 0, "");
  }

  void write(const DetectorFrame& frame) override {
    const bool floats = std::holds_alternative<std::vector<float>>(frame.counts);
    const auto bytes =
        std::visit([](const auto& counts) { return std::as_bytes(std::span(counts)); }, frame.counts);
    if (stacks_.empty()) floats_ = floats;
    if (floats != floats_ ||
        bytes.size() != matrix_.area() * (floats ? sizeof(float) : sizeof(std::uint16_t))) {
      fail_in(file_.path(), "holds frames of {} x {} and of one type; write others to a file of their own",
              matrix_.width, matrix_.height);
    }
    hdf5::writing_to(file_.path(), [&] {
      for (const hdf5::ExchangeStack& names : hdf5::kExchangeStacks) {
        if (names.exposure != frame.exposure) continue;
        StackWriter& stack = stacks_.try_emplace(frame.exposure, file_, names, matrix_, floats).first->second;
        stack.append(bytes, frame);
      }
    });
  }

  void finish() override {
    if (stacks_.empty()) fail_in(file_.path(), "is not written, as there are no frames");
    hdf5::writing_to(file_.path(), [&] {
      for (auto& [exposure, stack] : stacks_) stack.close();
      file_.commit();
    });
  }

 private:
  Extent matrix_;
  hdf5::OutputFile file_;
  std::map<Exposure, StackWriter> stacks_;
  bool floats_ = false;
};

}  // namespace

std::unique_ptr<DetectorWriter> create_exchange_writer(const std::filesystem::path& path,
                                                       const ScanDescription& scan) {
  return hdf5::writing_to(path, [&] { return std::make_unique<ExchangeWriter>(path, scan); });
}

}  // namespace tactus::io
