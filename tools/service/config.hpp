// What `tactus serve` is told, by its flags and its TOML file. See docs/service.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/dicom/store.hpp"
#include "io/mrd/configuration.hpp"

namespace tactus::service {

/// With fewer, threads that poll would take the cores from those that work.
inline constexpr unsigned kCoresForBusyPolling = 8;

struct Limits {
  int message_mib = 128;
  int mri_matrix = 1024;
  int detector_matrix = 4096;
  int coils = 128;
  int scans = 8;
  int connections = 64;    ///< of each transport
  int backlog_mib = 1024;  ///< of a scan: received and not yet read, and again read and not yet recorded
  int idle_seconds = 300;
  int stall_seconds = 5;  ///< of silence, after which a scan gives way at the limit of scans
  int noise_measurements = 256;
  int jobs = 64;  ///< unfinished ones
  int stored_jobs = 1000;
  int upload_mib = 4096;     ///< one array
  int storage_mib = 32'768;  ///< all arrays and jobs
  int views_mib = 8192;      ///< of a tomo job, which holds them all in memory
  int voxels = 1 << 30;      ///< of a reconstructed volume
  int export_mib = 32'768;   ///< all results that are kept for destinations
  int export_hours = 24;     ///< for which a result is kept that no destination is owed
  std::optional<int> recording_days = {};
  std::optional<int> recording_mib = {};  ///< all recordings
};

/// A PACS. Clients know it only by its name.
struct Destination {
  std::string name;
  io::dicom::Peer peer;
  bool takes_scans = false;  ///< without a request
  bool takes_volumes = false;
};

/// A scan that is run at the start, and whose images go nowhere.
struct WarmUp {
  std::filesystem::path sample;
  io::mrd::Configuration configuration;
};

struct Config {
  std::string devices;
  std::string ingest = "tcp://127.0.0.1:5555";
  std::string publish = "tcp://127.0.0.1:5556";
  std::string mrd_address = "127.0.0.1";
  int mrd_port = 9002;
  std::string http_address = "127.0.0.1";
  int http_port = 8080;
  std::string igtl_address = "127.0.0.1";
  std::optional<int> igtl_port;

  std::filesystem::path
      folder;  ///< the service's own, with jobs/, calibrations/ and protocols/; may not exist yet
  std::filesystem::path record;  ///< empty: scans are not recorded

  std::filesystem::path keys;      ///< a folder of `tactus keys`; empty: no token and no CURVE
  std::vector<std::string> allow;  ///< the addresses and networks that may use MRD and OpenIGTLink
  std::vector<std::string> hosts;  ///< names of this machine that HTTP clients may use

  std::optional<bool> busy_poll;  ///< by default, if the devices are GPUs and there are cores to spare
  Limits limits;
  std::vector<WarmUp> warm_ups;
  std::vector<Destination> destinations;
};

/// Throws an Error with the file and the line.
Config read_config(const std::filesystem::path& file);

}  // namespace tactus::service
