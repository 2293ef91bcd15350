// What the stages of a slice's echoes and sets share while the slice stays in one plane, or drifts. See
// docs/reconstruction.md.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/scan.hpp"
#include "kernels/array_view.hpp"

namespace tactus::protocols {

/// Why a plane is calibrated again.
enum class Recalibration {
  kNone,
  kDrift,      ///< the plane has moved or turned a little
  kNewSignal,  ///< the signal has become much stronger, or comes from other coils
};

/// One stage's part of a plane's calibration. It is made from the plane's first frame.
class CalibrationPart {
 public:
  virtual ~CalibrationPart() = default;

  /// Whether the part no longer fits some samples from the centre of k-space. A row has one sample's coils.
  virtual bool is_outdated(ArrayView<const Complex> /*centre*/) { return false; }
  /// Sees one encoding of every later frame, ahead of that frame's work on the device. If there is a cause,
  /// the partitions of simultaneous slices come as one.
  virtual void follow(const io::KspaceFrame& /*frame*/, Recalibration /*cause*/) {}
};

class PlaneCalibration {
 public:
  PlaneCalibration() = default;
  /// The plane that its slice had before may know something that still holds. If the frames' encodings are
  /// partitions of simultaneous slices, each shows only a mix of the slices, so all are used.
  explicit PlaneCalibration(const PlaneCalibration* earlier, bool has_partitions = false);

  /// Sees an encoding's frame, before any stage is built from that or works on it.
  void follow(const io::KspaceFrame& frame);
  /// Whether it was made from frames of nothing but noise, and this one has a signal.
  bool is_void_for(const io::KspaceFrame& frame) const;
  /// Whether this is the encoding that came first.
  bool is_first(const io::SeriesKey& series) const { return series == first_series_; }
  /// Tells which encoding had the most signal in a first frame that has several.
  int strongest_encoding() const { return strongest_encoding_; }
  /// Returns that encoding of the frame, or the readouts of all partitions at the latest calibration.
  const Kspace& readouts_in(const io::KspaceFrame& frame) const {
    return has_partitions_ ? pooled_.kspace : frame.encoding(strongest_encoding_).kspace;
  }
  int recalibrations() const { return recalibrations_; }

  /// Returns the part of that name. The first stage that asks makes it, from `arguments`.
  template <class Part, class... Arguments>
  std::shared_ptr<Part> part(const std::string& name, Arguments&&... arguments) {
    if (auto found = find<Part>(parts_, name)) return found;
    const auto made = std::make_shared<Part>(std::forward<Arguments>(arguments)...);
    parts_.emplace_back(name, made);
    return made;
  }
  /// Returns null if no stage has made the part.
  template <class Part>
  std::shared_ptr<const Part> existing_part(const std::string& name) const {
    return find<Part>(parts_, name);
  }
  /// Returns the part of the slice's plane before, or null. It is kept only during this plane's first frame.
  template <class Part>
  std::shared_ptr<const Part> earlier_part(const std::string& name) const {
    return find<Part>(earlier_parts_, name);
  }

 private:
  using Parts = std::vector<std::pair<std::string, std::shared_ptr<CalibrationPart>>>;

  template <class Part>
  static std::shared_ptr<Part> find(const Parts& parts, const std::string& name) {
    const auto found = std::ranges::find(parts, name, &Parts::value_type::first);
    return found == parts.end() ? nullptr : std::dynamic_pointer_cast<Part>(found->second);
  }
  void begin(const io::KspaceFrame& frame);
  /// Whether the encoding that it follows has stayed away for several frames, so that this one takes over.
  bool is_source_gone(const io::SeriesKey& series);
  bool is_outdated() const;
  /// Takes some samples from the centre of k-space, and returns their mean energy.
  double sample_centre(const io::KspaceFrame& frame);
  /// Adds to those samples, and returns the energy of the new ones.
  double add_centre(const Kspace& frame);
  Recalibration cause_for(const io::KspaceFrame& frame, double energy);

  bool has_partitions_ = false;
  io::KspaceFrame pooled_;
  Parts parts_;
  Parts earlier_parts_;
  std::optional<io::SeriesKey> first_series_;
  io::SeriesKey source_;  ///< the encoding that it follows: the first, or one that is far stronger
  std::vector<io::SeriesKey> series_since_source_;
  int strongest_encoding_ = 0;
  bool has_echo_ = false;
  io::SliceGeometry calibrated_place_;
  double calibrated_energy_ = 0;
  double recent_energy_ = 0;  ///< is the peak of recent frames, which fades
  std::uint64_t frames_ = 0;
  int recalibrations_ = 0;
  std::vector<int> central_samples_;
  std::vector<Complex> centre_;
  Extent centre_shape_{};
};

}  // namespace tactus::protocols
