#pragma once

#include "io/mrd/acquisition.hpp"
#include "io/mrd/scan_header.hpp"

namespace tactus::io {

/// Hands out the readouts of a raw file as they are stored, and interprets nothing.
class AcquisitionReader {
 public:
  virtual ~AcquisitionReader() = default;

  virtual const mrd::ScanHeader& header() const = 0;
  /// Returns the whole header, with the elements that header() leaves out.
  virtual std::string xml() const { return mrd::format_scan_header(header()); }
  /// Returns false at the end. The acquisition's buffers last until the next call.
  virtual bool next(mrd::Acquisition& acquisition) = 0;
  /// Returns the share that has been read, from 0 to 1.
  virtual double progress() const = 0;
};

}  // namespace tactus::io
