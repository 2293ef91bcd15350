#include "protocols/model/protocol.hpp"

#include <algorithm>

#include "kernels/error.hpp"

namespace tactus::protocols {

void Protocol::set(const std::string& key, const std::string& value, const std::filesystem::path& folder) {
  const bool is_parameter = std::ranges::any_of(
      stages, [&](const ProtocolStage& stage) { return stage.is_own() && stage.settings.knows(key); });
  bool is_known = settings.knows(key) && !is_parameter;
  if (is_known) settings.set(key, value, folder);
  std::vector<std::string> keys = settings.names();
  const bool names_stage = key.find('.') != std::string::npos;
  for (ProtocolStage& stage : stages) {
    for (const std::string& setting : stage.settings.names()) {
      keys.push_back(names_stage ? stage.name + "." + setting : setting);
      if (keys.back() != key || (is_parameter && !stage.is_own())) continue;
      stage.settings.set(setting, value, folder);
      is_known = true;
    }
  }
  if (!is_known) throw UsageError("protocol " + name + ": " + unknown_name_message("setting", key, keys));
}

bool Protocol::knows(const std::string& key) const {
  return settings.knows(key) || std::ranges::any_of(stages, [&](const ProtocolStage& stage) {
           return stage.settings.knows(key.starts_with(stage.name + ".") ? key.substr(stage.name.size() + 1)
                                                                         : key);
         });
}

std::vector<std::string> Protocol::files() const {
  std::vector<std::string> paths = sources.paths();
  if (const auto sequence = settings.file("trajectory")) paths.push_back(*sequence);
  for (const ProtocolStage& stage : stages) {
    for (const std::string& setting : stage.settings.names()) {
      if (const auto path = stage.settings.file(setting)) paths.push_back(*path);
    }
  }
  return paths;
}

const Settings* Protocol::volume_settings() const {
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.name == "tomo" && stage.name == outputs.front().text) return &stage.settings;
  }
  return nullptr;
}

bool Protocol::gives_coil_maps() const {
  const auto named = [&](const Entry& entry) {
    return std::ranges::find(stages, entry.text, &ProtocolStage::name);
  };
  auto stage = named(outputs.front());
  while (stage != stages.end() && stage->gives == Gives::kLikeItsInput) stage = named(stage->input);
  return stage != stages.end() && stage->kind.name == "component" &&
         stage->settings.text("output") == "coils";
}

const ProtocolStage* Protocol::first_kernel() const {
  const auto found =
      std::ranges::find(stages, "kernel", [](const ProtocolStage& stage) { return stage.kind.name; });
  return found == stages.end() ? nullptr : &*found;
}

bool Protocol::splits_rows() const {
  return outputs.size() == 1 && std::ranges::all_of(stages, [](const ProtocolStage& stage) {
           return stage.kind.input == PortType::kXrayImage || stage.kind.output == PortType::kXrayImage;
         });
}

bool Protocol::joins_encodings() const { return std::ranges::any_of(stages, &ProtocolStage::is_joint); }

bool Protocol::takes_masks() const {
  return std::ranges::any_of(stages, [](const ProtocolStage& stage) {
    return stage.kind.takes_named_masks != nullptr && stage.kind.takes_named_masks(stage.settings);
  });
}

int Protocol::lookahead_frames() const {
  int frames = 0;
  for (const ProtocolStage& stage : stages) frames = std::max(frames, stage.lookahead_frames());
  return frames;
}

io::SourceOptions Protocol::source_options() const {
  io::SourceOptions options = source_options_of(settings);
  const auto unfolds = [](const ProtocolStage& stage) { return stage.kind.unfolds; };
  // A protocol without stages stands for the scan's default one.
  options.unfolds = stages.empty() || std::ranges::any_of(stages, unfolds);
  options.joins_encodings = joins_encodings();
  options.pairs_echoes = std::ranges::any_of(stages, [](const ProtocolStage& stage) {
    return stage.kind.name == "off-resonance" && stage.settings.text("field_map") == "echoes";
  });
  options.gives_masks = options.needs_masks = takes_masks();
  return options;
}

std::vector<std::string> Protocol::notes_on(const Findings& findings) const {
  std::vector<std::string> notes;
  for (const ProtocolStage& stage : stages) {
    if (stage.kind.notes_on == nullptr) continue;
    for (const std::string& note : stage.kind.notes_on(findings)) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  return notes;
}

std::string default_protocol(const io::ScanDescription& scan) {
  if (scan.detector) return "fluoro";
  return scan.cartesian ? "cartesian" : "nlinv";
}

}  // namespace tactus::protocols
