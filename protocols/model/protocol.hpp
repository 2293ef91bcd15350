// A protocol says which stages a scan's frames pass, and with which settings. See docs/protocols.md.
#pragma once

#include <string>
#include <vector>

#include "io/frame_source.hpp"
#include "protocols/model/source_files.hpp"
#include "protocols/pipeline/stage.hpp"
#include "sched/frames/overrun.hpp"

namespace tactus::protocols {

enum class Gives { kItsKind, kLikeItsInput, kNothing };

/// Also a buffer or a loop.
struct ProtocolStage {
  std::string name;
  StageKind kind;
  Settings settings;
  Entry header;
  Entry input;                            ///< without a place if it has none
  std::vector<PortReference> links = {};  ///< to all that it needs, its input too
  Gives gives = Gives::kItsKind;
  bool is_sink = false;                         ///< whether it is there for effects outside of the protocol
  std::vector<Entry> body = {};                 ///< of a loop
  std::string loop = {};                        ///< that it is in
  std::optional<ElementType> stated_type = {};  ///< of its array
  bool is_joint = false;  ///< whether it works once a frame, on what all encodings have given

  /// Whether its file defines it, and its settings are parameters.
  bool is_own() const { return kind.input == PortType::kArray && kind.output == PortType::kArray; }
  bool is_buffer() const { return kind.name == "buffer"; }
};

/// The settings that belong to no stage.
std::vector<Setting> scan_settings();

struct Protocol {
  std::string name;
  std::string description;
  Settings settings{scan_settings()};
  PortType scan_type = PortType::kKspace;
  std::vector<ProtocolStage> stages;  ///< in the order of their work, and a loop after those in it
  std::vector<Entry> outputs;         ///< the first gives a frame's image
  SourceFiles sources;

  /// `key` is a setting's name, which reaches every stage that has it, or STAGE.NAME. A parameter hides
  /// built-in settings of its name. Throws UsageError.
  void set(const std::string& key, const std::string& value, const std::filesystem::path& folder = {});

  /// Its own files, and those that settings name.
  std::vector<std::string> files() const;

  /// The settings of its stage of the kind `tomo`; null without one.
  const Settings* volume_settings() const;

  /// Its first stage of the kind `kernel`, which needs a GPU; null without one.
  const ProtocolStage* first_kernel() const;
  /// Whether all of its stages can work on bands of an X-ray image's rows.
  bool splits_rows() const;

  /// Whether it takes a frame's echoes and sets together, and gives one image for them.
  bool joins_encodings() const;
  /// Whether a stage takes the frames that the input names as a mask.
  bool takes_masks() const;

  /// How the scan is to be read, as far as settings say.
  io::SourceOptions source_options() const;

  sched::Overrun overrun() const {
    return settings.text("overrun") == "drop" ? sched::Overrun::kDrop : sched::Overrun::kWait;
  }
};

std::vector<std::string> built_in_protocols();

/// A built-in protocol by its name, or a TOML file by its path. With `code_folder`, its code has to lie in
/// that.
Protocol load_protocol(const std::string& name_or_path, const std::filesystem::path& code_folder = {});

/// The name of the protocol for a scan whose user named none.
std::string default_protocol(const io::ScanDescription& scan);

}  // namespace tactus::protocols
