// The outputs of one run. See docs/commands.md.
#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <string_view>

#include "tools/interrupt_guard.hpp"

namespace tactus::tools {

/// Outputs wait in hidden folders, and get their names all together or not at all. Until publish(), older
/// files stay as they are, and destruction leaves nothing. One thread at a time.
class OutputSet {
 public:
  explicit OutputSet(const InterruptGuard& interrupts);
  ~OutputSet();

  /// Where to write what is to become `path`. Files written beside it, such as a cfl's header, go along.
  std::filesystem::path stage(const std::filesystem::path& path);
  void write(const std::filesystem::path& path, std::string_view bytes);
  /// Tells the user which files it has replaced.
  void publish();

 private:
  class Output;

  const InterruptGuard& interrupts_;
  std::list<Output> outputs_;
};

/// For a run with a single output.
void write_output(const std::filesystem::path& path, std::string_view bytes);

/// `message`, with staged outputs called by the names that the user knows.
std::string with_final_names(std::string message);

}  // namespace tactus::tools
