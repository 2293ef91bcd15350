// Turns a command line into what is sent to a service.
#pragma once

#include "tools/cli/command.hpp"
#include "tools/client/message_grouper.hpp"

namespace tactus::client {

/// Takes the input's own configuration, and lets the command line override it.
Script write_script(const tools::Arguments& arguments);

std::unique_ptr<io::MessageSource> open_input(const Script& script);

/// Holds what the input's first images tell.
struct Preview {
  /// Throws UsageError if an output cannot hold such images.
  Preview(const Script& script, const tools::Arguments& arguments);

  io::ScanDescription scan;
  std::optional<double> period_ms;
};

std::optional<double> stated_period_ms(const Script& script);

}  // namespace tactus::client
