#include "tools/service/scans/scan_request.hpp"

#include <algorithm>
#include <future>

#include "protocols/scan/memory_account.hpp"
#include "protocols/scan/scan.hpp"
#include "sched/frames/device_set.hpp"
#include "tools/service/names.hpp"

namespace tactus::service {
namespace {

namespace fs = std::filesystem;
using protocols::Protocol;

bool names_file(const Protocol& protocol, const std::string& key, const std::string& value) {
  for (const protocols::ProtocolStage& stage : protocol.stages) {
    for (const protocols::Setting& setting : stage.settings.known()) {
      const bool is_meant = key == setting.name || key == stage.name + "." + setting.name;
      if (is_meant && setting.takes_file && !setting.is_word(value)) return true;
    }
  }
  return false;
}

}  // namespace

ScanRequest::ScanRequest(io::mrd::Configuration configuration, const Config& config,
                         ProtocolCache& protocol_cache, sched::Overrun usual_overrun)
    : configuration_(std::move(configuration)),
      config_(config),
      protocol_cache_(protocol_cache),
      usual_overrun_(usual_overrun) {
  if (!configuration_.protocol.empty()) {
    versions_ = protocol_cache.take(configuration_.protocol);
    before_data_ = *versions_.latest;
  }
  configure(before_data_);
  if (before_data_.settings.number("matrix") > config_.limits.mri_matrix)
    io::fail<UsageError>("the setting matrix is above this service's limit of {}", config_.limits.mri_matrix);
  if (before_data_.volume_settings() != nullptr && before_data_.overrun() == sched::Overrun::kDrop)
    throw UsageError("a volume needs every view, so overrun cannot be drop; leave that setting out");
}

Protocol ScanRequest::for_scan(const io::ScanDescription& scan, const io::Frame& first_frame,
                               sched::Scheduler& scheduler) {
  const int most = scan.detector ? config_.limits.detector_matrix : config_.limits.mri_matrix;
  if (std::max(scan.matrix_x, scan.matrix_y) > most)
    io::fail<UsageError>("a matrix of {} x {} is above this service's limit of {}", scan.matrix_x,
                         scan.matrix_y, most);
  if (scan.is_segmented_cine) {
    // Its phases come all at once, so a queue that drops frames would lose most of them.
    usual_overrun_ = sched::Overrun::kWait;
    if (!configuration_.protocol.empty()) configure(before_data_ = *versions_.latest);
  }
  if (versions_.earlier) {
    const std::vector<Device>& devices = scheduler.devices();
    const auto gpu = std::ranges::find_if(devices, &Device::is_gpu);
    const int device = gpu != devices.end() ? static_cast<int>(gpu - devices.begin()) : 0;
    try_latest([&](const Protocol& version) {
      const auto stream = Stream::open(devices[device], Urgency::kUrgent);
      protocols::MemoryAccount account(scheduler, device);
      account.watch(*stream);
      const auto build = [&] { try_set_up(*stream, version, scan, first_frame); };
      // On a thread that ends, with its OpenMP team.
      std::async(std::launch::async, [&] {
        sched::run_set_up(scheduler, {{device, stream.get()}}, {"a changed protocol", build});
      }).get();
    });
  }
  if (!configuration_.protocol.empty()) return before_data_;
  Protocol protocol = protocols::load_protocol(protocols::default_protocol(scan));
  configure(protocol);
  return protocol;
}

void ScanRequest::try_latest(const std::function<void(const Protocol&)>& trial) {
  try {
    trial(before_data_);
    protocol_cache_.approve(versions_);
  } catch (const Error& flaw) {
    try {
      Protocol earlier = *versions_.earlier;
      configure(earlier);
      trial(earlier);
      before_data_ = std::move(earlier);
      versions_.flaw = flaw.what();
    } catch (const Error&) {
      // Neither fits. The scan fails with the latest, whose files the user sees.
    }
  }
}

std::string ScanRequest::warning() const {
  if (versions_.flaw.empty()) return {};
  return fmt::format("the protocol {} runs as it was before its last change: {}", before_data_.name,
                     versions_.flaw);
}

std::vector<std::pair<std::string, fs::path>> ScanRequest::files() const {
  // Only X-ray stages take files.
  const Protocol protocol =
      configuration_.protocol.empty() ? protocols::load_protocol("fluoro") : before_data_;
  std::vector<std::pair<std::string, fs::path>> files;
  for (const auto& [key, value] : configuration_.settings) {
    if (names_file(protocol, key, value)) files.emplace_back(key, held_file(value));
  }
  return files;
}

void ScanRequest::configure(Protocol& protocol) const {
  if (!protocol.settings.was_set("overrun"))
    protocol.set("overrun", usual_overrun_ == sched::Overrun::kDrop ? "drop" : "wait");
  for (const auto& [key, value] : configuration_.settings) {
    if (protocol.stages.empty() && !protocol.settings.knows(key)) continue;
    protocol.set(key, names_file(protocol, key, value) ? held_file(value).string() : value);
  }
}

fs::path ScanRequest::held_file(const std::string& name) const {
  check_plain_name("calibration", name);
  for (const char* extension : {"", ".h5"}) {
    fs::path file = config_.folder / "calibrations" / (name + extension);
    if (std::error_code missing; fs::is_regular_file(file, missing)) return file;
  }
  io::fail<UsageError>(
      "the service holds no calibration {:?}; put it into the service's folder calibrations/", name);
}

}  // namespace tactus::service
