#include "io/dicom/toolkit.hpp"

#include <dcmtk/oflog/oflog.h>

namespace tactus::io::dicom {

void prepare_toolkit() {
  [[maybe_unused]] static const bool is_prepared = [] {
    OFLog::configure(OFLogger::OFF_LOG_LEVEL);
    return true;
  }();
}

}  // namespace tactus::io::dicom
