#include "tools/service/scans/scan_noise.hpp"

#include "io/fail.hpp"
#include "io/ingest/coils/noise_coil_order.hpp"
#include "io/mrd/scan_header.hpp"

namespace tactus::service {
namespace {

std::string noise_label(std::string_view id) {
  constexpr std::size_t kMostBytes = 200;
  return fmt::format("the noise measurement {:?}", id.substr(0, kMostBytes));
}

bool states_separate_reference(std::string_view xml) {
  try {
    return io::mrd::parse_scan_header(xml).has_separate_reference();
  } catch (const Error&) {
    return false;  // A noise measurement needs no encoding, and the decoder judges any other header.
  }
}

}  // namespace

std::optional<io::Packet> ScanNoise::take(const io::mrd::Message& message, bool wants_images) {
  if (makes_images_) return std::nullopt;
  if (message.id() == io::mrd::MessageId::kHeader && !has_noise_) {
    measurement_ = io::mrd::parse_measurement(message.text());
    has_separate_reference_ = states_separate_reference(message.text());
  }
  if (message.id() != io::mrd::MessageId::kAcquisition) return std::nullopt;

  const auto header = message.header<io::mrd::AcquisitionHeader>();
  if (header.has_any(io::mrd::kNoise)) {
    has_noise_ = true;
    statistics_.add(message.acquisition(aligned_samples_));
    return std::nullopt;
  }
  // The scan's own noise may still follow readouts that no image is made from.
  constexpr std::uint64_t kUnused = io::mrd::kNoImage & ~io::mrd::kPhaseCorrection;
  if (header.has_any(kUnused) || header.number_of_samples < 2) return std::nullopt;
  is_past_noise_ = has_noise_;
  if (has_separate_reference_ && header.is_only_calibration()) return std::nullopt;
  makes_images_ = wants_images;
  if (!makes_images_) return std::nullopt;
  const bool has_usable_noise =
      has_noise_ && !statistics_.covariance(header.active_channels, header.channel_mask, 0, 1).empty();
  return has_usable_noise ? std::nullopt : look_up(header);
}

std::optional<io::Packet> ScanNoise::look_up(const io::mrd::AcquisitionHeader& first_readout) {
  if (measurement_.noise_ids.empty()) return std::nullopt;
  // Names tell which channel is which only if there is one for each.
  if (measurement_.coil_names.size() != first_readout.active_channels) measurement_.coil_names.clear();
  std::string flaw = noise_label(measurement_.noise_ids.front()) + " is not on this service; send it first";
  for (const std::string& id : measurement_.noise_ids) {
    const std::optional<StoredNoise> stored = store_.find(id);
    if (!stored) continue;
    try {
      io::mrd::Acquisition noise = io::mrd::Message(stored->readout).acquisition(aligned_samples_);
      io::NoiseCoilOrder order(stored->coil_names, measurement_.coil_names);
      order.apply(noise);
      noise.header.acquisition_time_stamp = first_readout.acquisition_time_stamp;
      std::string bytes;
      io::mrd::append_acquisition(bytes, noise);
      return io::Packet::of(std::move(bytes));
    } catch (const Error& mismatch) {
      flaw = fmt::format("{} {}", noise_label(id), mismatch.what());
    }
  }
  notes_.push_back("the coils are not prewhitened: " + flaw);
  return std::nullopt;
}

void ScanNoise::end(bool has_failed) {
  if (!has_noise_ || (has_failed && !is_past_noise_)) return;
  if (measurement_.id.empty()) {
    if (!makes_images_) notes_.emplace_back("the noise is not kept, since the header has no measurementID");
    return;
  }
  try {
    keep();
    if (!makes_images_) notes_.push_back(noise_label(measurement_.id) + " is kept for later scans");
  } catch (const std::exception& failure) {
    store_.remove(measurement_.id);  // An older measurement of that id must not stand in for this one.
    warning_ = fmt::format("{} is not kept: {}", noise_label(measurement_.id), failure.what());
    log_.warning("noise_not_saved", {{"cause", failure.what()}});
  }
}

void ScanNoise::keep() {
  std::vector<Complex> samples;
  const std::optional<io::mrd::Acquisition> readout = statistics_.equivalent_readout(samples);
  if (!readout) io::fail("its noise scans are too short or all zero");
  StoredNoise noise{measurement_.id, measurement_.coil_names, {}};
  io::mrd::append_acquisition(noise.readout, *readout);
  store_.keep(noise);
}

}  // namespace tactus::service
