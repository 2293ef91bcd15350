#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "io/mrd/configuration.hpp"
#include "io/notes.hpp"
#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// Returns the NAME of STAGE.NAME or of NAME.
std::string setting_name(const std::string& key);
/// Whether one of `given` reaches all that `key` does.
bool overrides(const io::mrd::Assignments& given, const std::string& key);
/// Whether the setting names a Pulseq sequence.
bool names_sequence(const std::string& key, const std::string& value);
/// Whether `value` is the name of a file to the scan or to one of the protocol's stages.
bool names_file(const Protocol& protocol, const std::string& key, const std::string& value);

/// Resolves what a scan asks for into its protocol. From the lowest rank to the highest, a setting comes from
/// the protocol, from the scan's JSON parameters, from its configuration, and from the command line.
/// Everything here throws UsageError.
class ScanSettings {
 public:
  using Apply = std::function<void(const io::mrd::Assignments&)>;

  virtual ~ScanSettings() = default;

  /// The data are read by these settings. Unless a protocol is named, it has only those that belong to no
  /// stage, or is the one that they imply.
  Protocol before_data();
  virtual Protocol for_scan(const io::ScanDescription& scan, const io::Frame& first_frame);
  /// Hands `apply` what is to be made of changes that the scan itself asks for.
  void follow(const Protocol& protocol, const io::mrd::Assignments& changes, const Apply& apply);
  /// Makes those changes in a protocol that does not run yet.
  void adopt(Protocol& protocol, const io::mrd::Assignments& changes);
  /// Tells what the scan has asked for in vain.
  const io::Notes& notes() const { return notes_; }

 protected:
  /// Returns those of the parameters that are settings of the protocol, and that nothing overrides.
  io::mrd::Assignments parameters_for(const Protocol& protocol) const;
  /// The scan's own settings name a file, and never its path.
  virtual std::filesystem::path find_file(const std::string& key, const std::string& name) const = 0;
  /// If it returns, those of the scan's own settings are left out.
  virtual void note_misfit(const io::mrd::Assignments& /*settings*/, const UsageError& error) { throw error; }

  std::optional<Protocol> named_;                ///< without it, the data choose a built-in protocol
  std::optional<sched::Overrun> usual_overrun_;  ///< for a protocol that does not state it
  bool is_usually_for_console_ = false;          ///< likewise
  io::mrd::Assignments parameters_;
  io::mrd::Assignments own_;
  io::mrd::Assignments command_line_;
  io::Notes notes_;

 private:
  Protocol configured(Protocol protocol);
};

}  // namespace tactus::protocols
