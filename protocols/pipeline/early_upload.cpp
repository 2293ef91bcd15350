#include "protocols/pipeline/early_upload.hpp"

#include <algorithm>

namespace tactus::protocols {

void EarlyUpload::reserve(Stream& stream, std::size_t bytes) {
  clear();
  if (bytes <= uploaded_.bytes()) return;
  stream_ = &stream;
  page_locked_ = HostBuffer<Complex>(stream, bytes / sizeof(Complex));
  uploaded_ = Buffer<Complex>(stream, bytes / sizeof(Complex));
  arrived_ = stream.create_fence();
}

void EarlyUpload::follow(const Kspace& growing) {
  // A longer readout has moved the earlier ones.
  if (growing.samples_per_readout != samples_per_readout_) clear();
  samples_per_readout_ = growing.samples_per_readout;
  const std::size_t end = growing.data.size();
  if (end <= values_ || end > uploaded_.size()) return;
  std::copy(growing.data.begin() + values_, growing.data.end(), page_locked_.data() + values_);
  stream_->copy(uploaded_.data() + values_, page_locked_.data() + values_, (end - values_) * sizeof(Complex));
  arrived_->place();
  values_ = end;
}

int EarlyUpload::readouts_of(const io::KspaceFrame& frame) const {
  const Kspace& kspace = frame.kspace;
  if (values_ == 0 || frame.is_edited || kspace.samples_per_readout != samples_per_readout_) return 0;
  return static_cast<int>(values_) / (kspace.coils * samples_per_readout_);
}

void EarlyUpload::copy_to(Stream& stream, void* device_memory) const {
  if (values_ == 0) return;
  arrived_->hold(stream);
  stream.copy(device_memory, uploaded_.data(), bytes());
}

}  // namespace tactus::protocols
