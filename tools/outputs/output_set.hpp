// The outputs of one run. See docs/commands.md.
#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/interrupt_guard.hpp"
#include "tools/outputs/access_limit.hpp"

namespace tactus::tools {

/// Outputs wait in hidden folders, and get their names all together or not at all. Until publish(), older
/// files stay as they are, and destruction leaves nothing. Only one thread at a time may use it.
class OutputSet {
 public:
  /// No output is more readable than one of `inputs`, and none of those is ever removed.
  OutputSet(const InterruptGuard& interrupts, std::vector<std::filesystem::path> inputs);
  ~OutputSet();

  /// Says where to write what is to become `path`. Files beside it, such as a cfl's header, go along.
  std::filesystem::path stage(const std::filesystem::path& path);
  void write(const std::filesystem::path& path, std::string_view bytes);
  /// Has publish() remove an older output that the new ones outdate. It does so by itself for the frames of a
  /// longer sequence.
  void remove(const std::filesystem::path& older);
  /// Returns once all are on the disk. Tells the user which files it has replaced or removed.
  void publish();

 private:
  class Output;

  /// Spares what is read or written, and throws an Error if one of the others is write-protected.
  void check_outdated(const std::vector<std::filesystem::path>& targets);

  const InterruptGuard& interrupts_;
  std::vector<std::filesystem::path> inputs_;
  AccessLimit limit_;
  NarrowedUmask umask_;
  std::list<Output> outputs_;
  std::vector<std::filesystem::path> outdated_;
};

/// Writes a run's only output, which must hold no patient data.
void write_output(const std::filesystem::path& path, std::string_view bytes);

/// Rewrites a message, so that it calls staged outputs by the names that the user knows.
std::string with_final_names(std::string message);

}  // namespace tactus::tools
