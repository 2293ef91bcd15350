// A command of the `tactus` program, described as data. Only command.cpp knows the parser.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tactus::tools {

struct Option {
  std::string name;        ///< "output,o" also has the short form -o
  std::string value_name;  ///< empty for a switch
  std::string help;
  bool repeats = false;
};

/// Holds what the user gave. The accessors throw UsageError.
class Arguments {
 public:
  std::vector<std::string> operands;
  int operands_after_dashes = 0;  ///< the last ones, which follow a "--"
  std::map<std::string, std::vector<std::string>> options;
  std::string command = {};  ///< its name

  bool has(const std::string& name) const { return options.contains(name); }
  std::vector<std::string> all(const std::string& name) const;
  std::string text(const std::string& name, const std::string& otherwise = {}) const;
  /// A number is checked as a setting would be.
  double number(const std::string& name, double otherwise, double least, double most) const;
  int whole_number(const std::string& name, int otherwise, int least, int most) const;
};

struct Command {
  std::string name;
  std::string synopsis;
  std::string summary;
  std::vector<Option> options;
  int (*run)(const Arguments&);  ///< returns the exit status
  std::string (*more_help)(const Arguments&) = nullptr;
};

/// Throws UsageError for words that the command does not take.
Arguments parse_arguments(const Command& command, const std::vector<std::string>& words);

/// Parses `words`, then prints help or runs the command.
int execute(const Command& command, const std::vector<std::string>& words);

std::vector<Command> all_commands();
/// Returns a text such as "0.1.0 (CPU only)".
std::string version_text();

Command serve_command();
Command status_command();
Command keys_command();
Command send_command();
Command convert_command();
Command export_command();
Command calibrate_command();
Command phantom_command();
Command selftest_command();
Command bench_command();
Command devices_command();
Command plan_command();
Command protocol_command();
Command batch_command();
Command agent_command();
Command doctor_command();
Command manual_command();

}  // namespace tactus::tools
