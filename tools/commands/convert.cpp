// tactus convert: between recordings and ISMRMRD HDF5.
#include <map>
#include <set>

#include "io/fail.hpp"
#include "io/formats/file_format.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/stream/message_sink.hpp"
#include "io/stream/patient_data.hpp"
#include "io/stream/side_files.hpp"
#include "io/system/input_file.hpp"
#include "io/text/text.hpp"
#include "protocols/model/general_settings.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/output_set.hpp"

namespace tactus::tools {
namespace {

using io::mrd::Message;
using io::mrd::MessageId;

/// Any other parameter may tell of the patient, and so may the name of a file.
bool is_built_in_setting(const std::string& key, const std::string& value) {
  static const std::vector<protocols::Protocol> built_in = [] {
    std::vector<protocols::Protocol> all;
    for (const std::string& name : protocols::built_in_protocols())
      all.push_back(protocols::load_protocol(name));
    return all;
  }();
  return !names_file(key, value) && std::ranges::any_of(built_in, [&](const protocols::Protocol& protocol) {
    try {
      if (protocol.knows(key)) protocols::Protocol(protocol).set(key, value);
      return protocol.knows(key);
    } catch (const UsageError&) {
      return false;
    }
  });
}

/// Copies messages, and the files that their settings name.
class MessageCopier {
 public:
  MessageCopier(const std::filesystem::path& input, std::filesystem::path output, bool strips,
                io::MessageSink& sink)
      : input_(input), output_(std::move(output)), strips_(strips), sink_(sink), files_(input) {}

  void copy(Message message) {
    // A readout of an HDF5 file may be one that no stream can hold.
    io::on_behalf_of(input_, [&] { io::mrd::message_size(message.bytes(), {}); });
    std::string renamed;
    if (message.id() == MessageId::kConfigurationText && !io::is_foreign_configuration(message)) {
      auto configuration =
          io::on_behalf_of(input_, [&] { return io::mrd::parse_configuration(message.text()); });
      for (auto& [key, value] : configuration.settings) {
        if (names_file(key, value)) value = copy_side_file(key, value);
      }
      io::mrd::append_text(renamed, message.id(), io::mrd::format_configuration(configuration));
    }
    if (!strips_) return sink_.write(message);
    if (!renamed.empty()) message = Message(renamed);
    const std::string stripped =
        io::on_behalf_of(input_, [&] { return io::without_patient_data(message, is_built_in_setting); });
    if (!stripped.empty()) sink_.write(Message(stripped));
  }

 private:
  /// Returns the file's name in the output. The old one may tell the scan's name or date.
  std::string copy_side_file(const std::string& key, const std::string& name) {
    if (new_names_.contains(name)) return new_names_.at(name);
    const std::string bytes = files_.read(name);
    refuse_clashing_paths({std::filesystem::canonical(input_).parent_path() / name}, {output_});
    const std::string new_name =
        strips_ ? fmt::format("{}-{:016x}", setting_name(key), std::hash<std::string>{}(bytes)) : name;
    if (copied_.insert(new_name).second && !is_beside_output(new_name, bytes))
      sink_.add_side_file(new_name, bytes);
    return new_names_[name] = new_name;
  }

  /// Such a file is never replaced, as other recordings in the folder may depend on it.
  bool is_beside_output(const std::string& name, const std::string& bytes) const {
    const std::filesystem::path path = output_.parent_path() / name;
    std::error_code ignored;
    if (io::lower_case(output_.extension().string()) != ".mrd" || path == output_ ||
        !std::filesystem::exists(path, ignored))
      return false;
    if (io::InputFile(path).read_text(0, bytes.size() + 1) != bytes)
      io::fail_in(path,
                  "differs from the recording's file of that name; write the recording to another folder");
    return true;
  }

  std::filesystem::path input_;
  std::filesystem::path output_;
  bool strips_;
  io::MessageSink& sink_;
  io::SideFiles files_;
  std::map<std::string, std::string> new_names_;
  std::set<std::string> copied_;
};

/// Returns the settings of --set. Those of other input would act twice, since they change its pixels.
Assignments settings_of_readouts(const Arguments& arguments) {
  const std::vector<protocols::Setting> known = protocols::kspace_settings();
  Assignments settings = given_settings(arguments);
  for (const auto& [key, value] : settings) {
    const auto found = std::ranges::find(known, key, &protocols::Setting::name);
    if (found == known.end() || found->takes_file)
      io::fail<UsageError>("convert takes only settings that say how k-space is read; leave out {:?}", key);
  }
  return settings;
}

/// Copies the input's first message, with the settings in the scan's configuration.
void copy_with_settings(const Message& first, const Assignments& settings, MessageCopier& copier) {
  const bool is_own = first.id() == MessageId::kConfigurationText && !io::is_foreign_configuration(first);
  if (!is_own && first.id() != MessageId::kHeader)
    throw UsageError(
        "the input's configuration is not one of Tactus, so it takes no settings; leave out --set");
  io::mrd::Configuration configuration{.begins_scan = true};
  if (is_own) configuration = io::mrd::parse_configuration(first.text());
  std::erase_if(configuration.settings, [&](const auto& old) { return overrides(settings, old.first); });
  configuration.settings.insert(configuration.settings.end(), settings.begin(), settings.end());
  std::string bytes;
  io::mrd::append_text(bytes, MessageId::kConfigurationText, io::mrd::format_configuration(configuration));
  copier.copy(Message(bytes));
  if (!is_own) copier.copy(first);
}

int convert(const Arguments& arguments) {
  if (arguments.operands.size() != 1 || !arguments.has("output"))
    throw UsageError("convert takes one input file, and -o FILE" +
                     io::list_extensions(&io::FileFormat::create_message_sink) +
                     "; see `tactus convert --help`");
  const std::string input = arguments.operands.front();
  const std::string output = arguments.text("output");
  refuse_clashing_paths({input, arguments.text("trajectory"), arguments.text("noise")}, {output});
  const Assignments settings = settings_of_readouts(arguments);
  io::SourceOptions options = source_options(settings, arguments);
  options.gives_masks = true;  // Whichever protocol reads the copy may need them.

  const InterruptGuard interrupts;
  OutputSet outputs(interrupts, data_files(arguments));
  const auto sink = io::create_message_sink(outputs.stage(output));
  const auto source = io::open_message_source(input, options, io::StudyOfFrames::kLeftOut);
  MessageCopier copier(input, output, arguments.has("strip-patient-data"), *sink);
  std::map<MessageId, std::size_t> counts;
  while (const std::optional<Message> message = source->next()) {
    interrupts.check();
    counts.empty() && !settings.empty() ? copy_with_settings(*message, settings, copier)
                                        : copier.copy(*message);
    ++counts[message->id()];
  }
  sink->finish();
  outputs.publish();

  for (const std::string& note : source->notes()) fmt::print(stderr, "note: {}\n", note);
  const bool keeps_arrays = io::lower_case(output).ends_with(".mrd") && !arguments.has("strip-patient-data");
  if (counts[MessageId::kArray] > 0 && !keeps_arrays)
    fmt::print(stderr, "note: NDArray messages are left out: {}\n", counts[MessageId::kArray]);
  if (counts[MessageId::kClose] == 0)
    fmt::print(stderr, "note: the recording was cut off, and so is the copy\n");
  fmt::print(stderr, "Wrote {} readouts, {} images and {} waveforms to {}\n", counts[MessageId::kAcquisition],
             counts[MessageId::kImage], counts[MessageId::kWaveform], output);
  return 0;
}

}  // namespace

Command convert_command() {
  return {
      "convert",
      "INPUT -o OUT [OPTION]...",
      "Turn a recording into ISMRMRD HDF5, or any raw file into a recording.",
      {{"output,o", "OUT", "The scan as .h5 (ISMRMRD) or as .mrd (a stream of messages)."},
       {"strip-patient-data", "", "Keep only what is known to say nothing of the patient."},
       {"trajectory", "FILE",
        "For k-space without one: a BART trajectory (.cfl) or a Pulseq sequence (.seq)."},
       {"noise", "FILE", "Noise scans that lie in another ISMRMRD or twix file."},
       {"set", "KEY=VALUE", "Say how k-space is read, and keep that in the copy. May be repeated.", true}},
      convert};
}

}  // namespace tactus::tools
