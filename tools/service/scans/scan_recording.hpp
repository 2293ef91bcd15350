#pragma once

#include "io/stream/scan_recorder.hpp"
#include "tools/service/scans/scan_request.hpp"
#include "tools/service/service_context.hpp"

namespace tactus::service {

/// Names a scan's recording, begins it with the configuration, and raises an alarm if it has to stop.
std::shared_ptr<io::ScanRecorder> start_recording(const ServiceContext& service,
                                                  const std::shared_ptr<ScanRecord>& record,
                                                  io::mrd::Configuration configuration,
                                                  const ScanRequest& request);

/// Returns whether the recording is on the disk within that time, or has stopped. If not, it raises an alarm,
/// and the recorder goes on.
bool end_recording(const ServiceContext& service, const std::shared_ptr<ScanRecord>& record,
                   std::shared_ptr<io::ScanRecorder> recorder, sched::Duration patience);

io::Packet configuration_message(const io::mrd::Configuration& configuration);

}  // namespace tactus::service
