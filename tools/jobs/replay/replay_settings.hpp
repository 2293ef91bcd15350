#pragma once

#include <functional>

#include "io/notes.hpp"
#include "io/stream/side_files.hpp"
#include "protocols/model/protocol.hpp"
#include "tools/cli/assignments.hpp"

namespace tactus::tools {

/// What a replay is asked for: by its input, if that is a recording, and above that by the command line.
class ReplaySettings {
 public:
  explicit ReplaySettings(const Arguments& arguments);

  /// The default protocol depends on the data, which is read before it, with the settings that belong to no
  /// stage.
  io::SourceOptions source_options();
  /// `changes` are those that came before the first frame ended.
  protocols::Protocol protocol_for(const io::ScanDescription& scan, const Assignments& changes);
  /// Hands `change` what is to be made of later ones.
  void follow(const Assignments& changes, const std::function<void(const Assignments&)>& change);

  const io::Notes& notes() const { return notes_; }

 private:
  void adopt(const Assignments& recorded, protocols::Protocol& protocol);
  /// Those that the command line leaves, with paths for the names of files.
  Assignments resolve(const Assignments& recorded);
  void attempt(const std::function<void()>& setting, const Assignments& settings);

  std::filesystem::path input_;
  std::filesystem::path trajectory_;
  std::filesystem::path noise_;
  Assignments given_;
  bool is_protocol_given_;
  std::string protocol_;  ///< empty: by the data
  Assignments recorded_;
  io::SideFiles files_;
  io::Notes notes_;
};

}  // namespace tactus::tools
