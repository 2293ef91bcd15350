#pragma once

#include "io/stream/recorder.hpp"
#include "tools/service/facilities.hpp"
#include "tools/service/scan_request.hpp"

namespace tactus::service {

/// Names a scan's recording, begins it with the configuration, and raises an alarm if it has to stop.
std::shared_ptr<io::Recorder> start_recording(const Facilities& facilities,
                                              const std::shared_ptr<ScanRecord>& record,
                                              io::mrd::Configuration configuration,
                                              const ScanRequest& request);

/// Whether it is on the disk within that time, or has stopped. If not, it raises an alarm, and the recorder
/// goes on.
bool end_recording(const Facilities& facilities, const std::shared_ptr<ScanRecord>& record,
                   std::shared_ptr<io::Recorder> recorder, sched::Duration patience);

io::Packet configuration_message(const io::mrd::Configuration& configuration);

}  // namespace tactus::service
