// tactus manual: the man page and bash's completion, made from the commands' own descriptions.
#include <fmt/format.h>

#include "kernels/error.hpp"
#include "protocols/model/protocol.hpp"
#include "tools/cli/command.hpp"
#include "tools/service/config.hpp"

namespace tactus::tools {
namespace {

std::vector<std::string> flags_of(const Option& option) {
  const std::size_t comma = option.name.find(',');
  const std::string long_flag = fmt::format("--{}", option.name.substr(0, comma));
  if (comma == std::string::npos) return {long_flag};
  return {fmt::format("-{}", option.name.substr(comma + 1)), long_flag};
}

/// As a line of roff that is only text.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text)
    line += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  return line;
}

void print_man_page(const std::vector<Command>& commands) {
  fmt::print(R"(.TH TACTUS 1 "" "Tactus {}"
.nh
.ad l
.SH NAME
tactus \- real-time MRI and X-ray fluoroscopy
.SH SYNOPSIS
.B tactus
COMMAND [OPTION]...
.SH DESCRIPTION
Tactus reconstructs live scans at a fixed latency, and replays files, on an NVIDIA GPU or on the CPU.
It is research software, and no medical device.
.PP
\fBtactus COMMAND \-\-help\fR also lists a command's settings.
.SH COMMANDS
)",
             TACTUS_VERSION);
  for (const Command& command : commands) {
    fmt::print(".SS {}\n\\fBtactus {}\\fR {}\n.PP\n{}\n", command.name, command.name, roff(command.synopsis),
               roff(command.summary));
    for (const Option& option : command.options) {
      fmt::print(".TP\n\\fB{}\\fR {}\n{}\n", roff(fmt::to_string(fmt::join(flags_of(option), ", "))),
                 roff(option.value_name), roff(option.help));
    }
  }
  fmt::print(R"(.SH EXIT STATUS
0 when it is done, 1 for bad input or a failed run, and 2 for wrong usage.
.SH ENVIRONMENT
.TP
.B TACTUS_TOKEN
The service's token, for \-\-server.
.TP
.B OMP_NUM_THREADS
The most threads that the CPU computes with.
.SH FILES
.TP
.I /etc/tactus/service.toml
The configuration of tactus.service.
.TP
.I /usr/share/doc/tactus/README.md
The start of the manual.
.TP
.I /usr/share/tactus/protocols
The built-in protocols, to copy and change.
)");
}

void print_completion(const std::vector<Command>& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name);
    cases += fmt::format("    {}) words='--help", command.name);
    for (const Option& option : command.options)
      cases += fmt::format(" {}", fmt::join(flags_of(option), " "));
    cases += "' ;;\n";
  }
  fmt::print(R"(# Completes tactus in bash. Where nothing else fits, it completes the names of files.
_tactus() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then
    words='--help --version {}'
  elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} == --protocol ]]; then
    words='{}'
  elif [[ $word != -* ]]; then
    words=
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _tactus tactus
)",
             cases, fmt::join(names, " "), fmt::join(protocols::built_in_protocols(), " "));
}

int print_manual(const Arguments& arguments) {
  const std::string page = arguments.operands.size() == 1 ? arguments.operands.front() : "";
  if (page == "man") {
    print_man_page(all_commands());
  } else if (page == "bash") {
    print_completion(all_commands());
  } else if (page == "configuration") {
    fmt::print("{}", service::configuration_page());
  } else {
    throw UsageError("manual takes `man`, `bash` or `configuration`");
  }
  return 0;
}

}  // namespace

Command manual_command() {
  return {"manual",
          "man|bash|configuration",
          "Print the man page, the completion for bash, or a reference page.",
          {},
          print_manual};
}

}  // namespace tactus::tools
