#include "tools/cli/command.hpp"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <iostream>

#include "io/fail.hpp"
#include "protocols/model/settings.hpp"

namespace tactus::tools {
namespace {

namespace po = boost::program_options;

po::options_description describe_options(const Command& command) {
  constexpr unsigned kHelpColumns = 100;
  po::options_description description("Options", kHelpColumns);
  for (const Option& option : command.options) {
    if (option.value_name.empty()) {
      description.add_options()(option.name.c_str(), option.help.c_str());
    } else {
      description.add_options()(option.name.c_str(), po::value<std::string>()->value_name(option.value_name),
                                option.help.c_str());
    }
  }
  description.add_options()("help,h", "Show this help.");
  return description;
}

double checked_number(const Arguments& arguments, const std::string& name, const protocols::Numbers& range) {
  const protocols::Setting setting{name, {}, {}, range, {}};
  const std::string value = arguments.text(name);
  if (!setting.allows(value))
    io::fail<UsageError>("--{} cannot be '{}'; give {}", name, value, setting.expectation());
  return protocols::parse_numbers(value).front();
}

}  // namespace

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? options.at(name) : std::vector<std::string>{};
}

std::string Arguments::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? options.at(name).front() : otherwise;
}

double Arguments::number(const std::string& name, double otherwise, double least, double most) const {
  return has(name) ? checked_number(*this, name, {least, most}) : otherwise;
}

int Arguments::whole_number(const std::string& name, int otherwise, int least, int most) const {
  return has(name) ? static_cast<int>(checked_number(*this, name, {1.0 * least, 1.0 * most, true}))
                   : otherwise;
}

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) try {
  // Abbreviations would stop working as soon as a later release adds a similar option.
  constexpr int kStyle = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::options_description description = describe_options(command);
  Arguments arguments;
  arguments.command = command.name;
  for (const po::option& given :
       po::command_line_parser(words).options(description).style(kStyle).run().options) {
    std::vector<std::string>& values =
        given.string_key.empty() ? arguments.operands : arguments.options[given.string_key];
    values.insert(values.end(), given.value.begin(), given.value.end());
  }
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end())
    arguments.operands_after_dashes = std::min(words.end() - dashes - 1, std::ssize(arguments.operands));
  for (const Option& option : command.options) {
    const std::string name = option.name.substr(0, option.name.find(','));
    if (!option.repeats && arguments.all(name).size() > 1)
      throw po::error("--" + name + " is given more than once");
  }
  return arguments;
} catch (const po::error& error) {
  io::fail<UsageError>("{}; see `tactus {} --help`", error.what(), command.name);
}

int execute(const Command& command, const std::vector<std::string>& words) {
  const Arguments arguments = parse_arguments(command, words);
  if (!arguments.has("help")) return command.run(arguments);
  std::cout << fmt::format("Usage: tactus {} {}\n\n{}\n\n", command.name, command.synopsis, command.summary)
            << describe_options(command)
            << (command.more_help != nullptr ? command.more_help(arguments) : "");
  return 0;
}

}  // namespace tactus::tools
