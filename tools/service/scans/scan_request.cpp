#include "tools/service/scans/scan_request.hpp"

#include <algorithm>

#include "io/text/text.hpp"
#include "io/volume/volume_file.hpp"
#include "kernels/cpu/temporary_team.hpp"
#include "protocols/scan/memory_account.hpp"
#include "protocols/scan/placement.hpp"
#include "protocols/scan/scan.hpp"
#include "sched/frames/device_set.hpp"
#include "sched/refusal.hpp"
#include "tools/service/names.hpp"

namespace tactus::service {

namespace fs = std::filesystem;
using protocols::Protocol;

namespace {

/// An upload must not lead to another file, as the header of raw voxels or a DICOM slice does.
fs::path find_uploaded_volume(const Config& config, const std::string& id) {
  check_plain_name("array", id);
  fs::path file = config.folder / "jobs" / "arrays" / id;
  if (std::error_code missing; !fs::is_regular_file(file, missing))
    io::fail<UsageError>("the service has no array {:?}; upload the volume again", id);
  if (!io::is_self_contained_volume(file))
    io::fail<UsageError>("the array {:?} has to be a .nii, .nii.gz or .mha file with its voxels", id);
  return file;
}

}  // namespace

ScanRequest::ScanRequest(const io::mrd::Configuration& configuration, const Config& config,
                         ProtocolCache& protocol_cache, sched::Scheduler& scheduler,
                         sched::Overrun usual_overrun, bool is_usually_for_console)
    : config_(config), protocol_cache_(protocol_cache), scheduler_(scheduler) {
  own_ = configuration.settings;
  usual_overrun_ = usual_overrun;
  is_usually_for_console_ = is_usually_for_console;
  if (!configuration.protocol.empty()) {
    versions_ = protocol_cache.take(configuration.protocol);
    named_ = *versions_.latest;
  }
  take_parameters(configuration.parameters);
}

void ScanRequest::take_parameters(const io::mrd::Assignments& parameters) {
  parameters_ = parameters;
  const Protocol protocol = before_data();
  if (protocol.settings.number("matrix") > config_.limits.mri_matrix)
    io::fail<UsageError>("the setting matrix is above this service's limit of {}", config_.limits.mri_matrix);
  if (protocol.volume_settings() != nullptr && protocol.overrun() == sched::Overrun::kDrop)
    throw UsageError("a volume needs every view, so overrun cannot be drop; leave that setting out");
}

Protocol ScanRequest::for_scan(const io::ScanDescription& scan, const io::Frame& first_frame) {
  const int most = scan.detector ? config_.limits.detector_matrix : config_.limits.mri_matrix;
  if (std::max(scan.matrix_x, scan.matrix_y) > most)
    io::fail<sched::Refusal>("a matrix of {} x {} is above this service's limit of {}", scan.matrix_x,
                             scan.matrix_y, most);
  if (versions_.earlier) choose_version(scan, first_frame);
  return ScanSettings::for_scan(scan, first_frame);
}

void ScanRequest::try_on_device(const io::ScanDescription& scan, const io::Frame& first_frame) {
  const Protocol protocol = ScanSettings::for_scan(scan, first_frame);
  const int device = protocols::first_gpu_or_cpu(scheduler_.devices());
  const auto stream = Stream::open(scheduler_.devices()[device], Urgency::kUrgent);
  protocols::MemoryAccount account(scheduler_, device);
  account.watch(*stream);
  const cpu::TemporaryTeam team;
  sched::run_set_up(scheduler_, {{device, stream.get()}}, {.scan_name = "a changed protocol", .work = [&] {
                                                             try_set_up(*stream, protocol, scan, first_frame);
                                                           }});
}

void ScanRequest::choose_version(const io::ScanDescription& scan, const io::Frame& first_frame) {
  try {
    try_on_device(scan, first_frame);
    protocol_cache_.approve(versions_);
  } catch (const Error& flaw) {
    try {
      named_ = *versions_.earlier;
      try_on_device(scan, first_frame);
      versions_.flaw = flaw.what();
    } catch (const Error&) {
      named_ = *versions_.latest;  // Neither fits, so the scan fails with the files that the user sees.
    }
  }
}

std::string ScanRequest::warning() const {
  if (versions_.flaw.empty()) return {};
  return fmt::format("the protocol {} runs as it was before its last change: {}", named_->name,
                     versions_.flaw);
}

io::mrd::Assignments ScanRequest::settings() const {
  io::mrd::Assignments all = named_ ? parameters_for(*named_) : io::mrd::Assignments{};
  all.insert(all.end(), own_.begin(), own_.end());
  return all;
}

bool ScanRequest::takes_usual_pixels() const {
  return is_usually_for_console_ && !(named_ && named_->settings.was_set("pixels")) &&
         !protocols::overrides(parameters_, "pixels") && !protocols::overrides(own_, "pixels");
}

std::vector<std::pair<std::string, fs::path>> ScanRequest::files() const {
  // Without a named protocol, the data will choose one for X-rays or one for MRI.
  const std::vector<Protocol> candidates =
      named_ ? std::vector{*named_}
             : std::vector{protocols::load_protocol("fluoro"), protocols::load_protocol("nlinv")};
  const auto is_file = [&](const std::string& key, const std::string& value) {
    return std::ranges::any_of(candidates,
                               [&](const Protocol& protocol) { return names_file(protocol, key, value); });
  };
  std::vector<std::pair<std::string, fs::path>> files;
  for (const auto& [key, value] : parameters_) {
    if (protocols::overrides(own_, key)) continue;
    try {
      if (is_file(key, value)) files.emplace_back(key, find_file(key, value));
    } catch (const UsageError&) {
      // It may be no setting of the protocol that the data will choose. If it is one, the scan fails then.
    }
  }
  for (const auto& [key, value] : own_) {
    if (is_file(key, value)) files.emplace_back(key, find_file(key, value));
  }
  return files;
}

fs::path ScanRequest::find_file(const std::string& key, const std::string& name) const {
  constexpr std::string_view kUploaded = "array:";
  const std::string setting = protocols::setting_name(key);
  const bool is_sequence = protocols::names_sequence(key, name);
  const bool is_volume = io::is_among(setting, "volume labels");
  if (is_volume && name.starts_with(kUploaded))
    return find_uploaded_volume(config_, name.substr(kUploaded.size()));
  const std::string kind = is_sequence ? "sequence" : is_volume ? "volume" : "calibration";
  check_plain_name(kind, name);
  const char* usual = is_sequence                                            ? ".seq"
                      : is_volume                                            ? ".mha"
                      : io::is_among(setting, "field_map gradient_response") ? ".npy"
                      : io::is_among(setting, "view_geometry start_pose")    ? ".json"
                                                                             : ".h5";
  for (const char* extension : {"", usual}) {
    fs::path file = config_.folder / (kind + "s") / (name + extension);
    if (std::error_code missing; fs::is_regular_file(file, missing)) return file;
  }
  io::fail<UsageError>("the service holds no {0} {1:?}; put it into the service's folder {0}s/", kind, name);
}

}  // namespace tactus::service
