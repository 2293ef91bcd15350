#pragma once

#include <memory>

#include "io/scan.hpp"
#include "kernels/buffer.hpp"

namespace tactus::protocols {

/// Brings a frame's readouts to the device while the scanner still measures the others.
class EarlyUpload {
 public:
  /// Readouts beyond that many bytes wait for their frame's end.
  void reserve(Stream& stream, std::size_t bytes);
  /// Starts the upload of the readouts that are new since the last call.
  void follow(const Kspace& growing);
  void clear() { values_ = 0; }

  /// Returns how many of the finished frame's first readouts have been uploaded and are still valid.
  int readouts_of(const io::KspaceFrame& frame) const;
  std::size_t bytes() const { return values_ * sizeof(Complex); }
  /// Puts a copy of those readouts on `stream`, behind their upload.
  void copy_to(Stream& stream, void* device_memory) const;

 private:
  Stream* stream_ = nullptr;
  HostBuffer<Complex> page_locked_;
  Buffer<Complex> uploaded_;
  std::unique_ptr<Fence> arrived_;
  std::size_t values_ = 0;
  int samples_per_readout_ = 0;
};

}  // namespace tactus::protocols
