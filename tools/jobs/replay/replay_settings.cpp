#include "tools/jobs/replay/replay_settings.hpp"

#include <algorithm>
#include <ranges>

#include "io/fail.hpp"
#include "io/stream/decoded_source.hpp"
#include "tools/cli/assignments.hpp"

namespace tactus::tools {

ReplaySettings::ReplaySettings(const Arguments& arguments)
    : input_(arguments.operands.front()), is_protocol_given_(arguments.has("protocol")), files_(input_) {
  command_line_ = given_settings(arguments);
  std::string protocol = arguments.text("protocol");
  if (io::is_recording(input_)) {
    const io::mrd::Configuration recorded =
        io::starting_configuration(input_, *io::open_message_source(input_));
    own_ = recorded.settings;
    if (!is_protocol_given_) protocol = recorded.protocol;
  }
  if (protocol.empty()) return;
  // A recording's name of any other protocol would be taken for a path.
  if (!is_protocol_given_ && std::ranges::count(protocols::built_in_protocols(), protocol) == 0)
    io::fail_in(input_, "asks for the protocol {:?}, which is not built in; pass --protocol", protocol);
  named_ = protocols::load_protocol(protocol);
}

/// A recording's settings need not fit another protocol, but they have to fit its own.
void ReplaySettings::note_misfit(const io::mrd::Assignments& settings, const UsageError& error) {
  if (!is_protocol_given_) io::fail_in(input_, "{}; or pass --protocol to leave that out", error.what());
  notes_.say(fmt::format("recorded settings that do not fit the protocol are left out: {}",
                         fmt::join(std::views::keys(settings), ", ")));
}

}  // namespace tactus::tools
