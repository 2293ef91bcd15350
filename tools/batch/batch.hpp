// One command for each of many inputs. See docs/cluster.md.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/system/child_process.hpp"
#include "tools/cli/command.hpp"

namespace tactus::tools::batch {

// In the output folder, beside the tasks' own.
inline constexpr const char* kSummaryName = "summary.csv";
inline constexpr const char* kFailedName = "failed";

struct Task {
  std::string name;             ///< of its folder of results
  std::filesystem::path input;  ///< absolute
};

/// A command and its inputs. The paths are absolute.
struct Batch {
  std::string id;  ///< tells this run's results from those that it is to replace
  io::Words command;
  std::filesystem::path working_folder;
  std::filesystem::path output;
  std::vector<Task> tasks;

  /// Fills in the placeholders. What they stand for is not searched for further ones.
  io::Words command_for(const Task& task, const std::filesystem::path& results) const;
  /// Parses that command. If that fails, the arguments hold only the input.
  Arguments arguments_for(const Task& task) const;
};

/// Removes --NAME=VALUE, --NAME VALUE, -LVALUE and -L VALUE, and returns the values. `letter` may be 0.
io::Words take_option(io::Words& words, const std::string& name, char letter);

/// Throws UsageError for a command that cannot serve, and an Error for a missing input.
Batch make_batch(const io::Words& command, const io::Words& inputs, const std::filesystem::path& output);

/// Stores the batch for the processes that run its tasks. Names may be any bytes.
void write_batch(const std::filesystem::path& file, const Batch& batch);
Batch read_batch(const std::filesystem::path& file);

}  // namespace tactus::tools::batch
