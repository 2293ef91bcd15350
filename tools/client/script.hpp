// From a command line to what is sent to a service.
#pragma once

#include "tools/client/burst_reader.hpp"
#include "tools/command.hpp"

namespace tactus::client {

/// The input's own configuration, under the command line's.
Script write_script(const tools::Arguments& arguments);

std::unique_ptr<io::MessageSource> open_input(const Script& script);

/// What the input's first image tells.
struct Preview {
  explicit Preview(const Script& script);

  io::ScanDescription scan;
  std::optional<double> period_ms;

  /// The setting's, or else the input's own.
  std::optional<double> period_ms_under(const Script& script) const;
};

}  // namespace tactus::client
