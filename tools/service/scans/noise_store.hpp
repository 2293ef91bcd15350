#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tools/service/log.hpp"

namespace tactus::service {

struct StoredNoise {
  std::string id;
  std::vector<std::string> coil_names;
  std::string readout;  ///< One MRD message, from NoiseStatistics::equivalent_readout.
};

/// The noise measurements in the service's folder, one file each. Any thread may use it.
class NoiseStore {
 public:
  /// The folder is made when the first measurement is kept.
  NoiseStore(std::filesystem::path folder, int most_measurements, const Log& log)
      : folder_(std::move(folder)), most_measurements_(most_measurements), log_(log) {}

  /// Returns when the measurement is on the disk, and the least recently used ones beyond the limit are gone.
  /// Throws if it cannot be written.
  void keep(const StoredNoise& noise);
  void remove(const std::string& id);

  /// Counts as a use. A file that is damaged, or of another version, counts as missing.
  std::optional<StoredNoise> find(const std::string& id) const;
  /// The ids that `find` succeeds for, sorted.
  std::vector<std::string> ids() const;

 private:
  std::filesystem::path path_of(const std::string& id) const;
  std::vector<std::filesystem::path> files() const;
  std::optional<StoredNoise> read(const std::filesystem::path& file) const;
  void make_room_beside(const std::filesystem::path& newest);

  const std::filesystem::path folder_;
  const std::size_t most_measurements_;
  const Log& log_;
  std::mutex writing_;  ///< Readers need no lock, since a file gets its name only when it is whole.
};

}  // namespace tactus::service
