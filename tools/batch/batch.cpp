#include "tools/batch/batch.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"
#include "io/text/text.hpp"
#include "protocols/model/settings.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/jobs/job_kind.hpp"
#include "tools/service/jobs/durable_file.hpp"

namespace tactus::tools::batch {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormat = "tactus batch 2";

fs::path absolute_name(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  const fs::path named = whole.has_filename() ? whole : whole.parent_path();
  // A link keeps its own name, since others may lie beside it.
  if (named.filename() == "." || named.filename() == "..") return fs::weakly_canonical(named);
  return fs::weakly_canonical(named.parent_path()) / named.filename();
}

fs::path without_extension(fs::path path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) return path;
  if (path.extension() == ".gz") path.replace_extension();
  return path.replace_extension();
}

/// With rising `detail`, the name is the file's stem, then has its extension, and then ever more folders.
std::string name_of(const fs::path& input, int detail) {
  if (detail == 0) return without_extension(input).filename();
  std::string name = input.filename();
  for (fs::path folder = input.parent_path(); detail > 1 && folder.has_filename(); --detail) {
    name.insert(0, folder.filename().string() + "_");
    folder = folder.parent_path();
  }
  return name;
}

void name_apart(std::vector<Task>& tasks) {
  constexpr int kMostDetail = 16;
  for (int detail = 1;; ++detail) {
    std::map<std::string, int> uses{{kSummaryName, 1}, {kFailedName, 1}, {".", 1}, {"..", 1}, {"", 1}};
    for (const Task& task : tasks) ++uses[task.name];
    bool are_apart = true;
    for (Task& task : tasks) {
      if (uses[task.name] == 1) continue;
      if (detail > kMostDetail) io::fail_in<UsageError>(task.input, "is named twice; give each input once");
      task.name = name_of(task.input, detail);
      are_apart = false;
    }
    if (are_apart) return;
  }
}

void check_outputs_differ(io::Words command) {
  for (const auto& [name, letter] : {std::pair{"output", 'o'}, {"report", 0}, {"picture", 0}, {"trace", 0}}) {
    for (const std::string& output : take_option(command, name, letter)) {
      if (output.find('{') == std::string::npos)
        io::fail<UsageError>("every input would write {:?}; put it into {{out}}/", output);
    }
  }
}

void check_command(const io::Words& command) {
  io::Words kinds = job_kind_names();
  kinds.insert(kinds.end(), {"convert", "calibrate"});
  const auto has = [&](const char* placeholder) {
    return std::ranges::any_of(command,
                               [&](const auto& word) { return word.find(placeholder) != std::string::npos; });
  };
  if (!command.empty() && std::ranges::count(kinds, command.front()) == 0)
    throw UsageError(protocols::unknown_name_message("command for a batch", command.front(), kinds));
  if (!(has("{}") || has("{stem}")) || !has("{out}"))
    throw UsageError("the command follows --, and needs {} and {out}, as in: -- replay {} -o {out}/movie.h5");
  // Whatever lands beside the folder would be deleted with the unfinished work.
  for (const std::string& word : command) {
    const std::size_t out = word.find("{out}");
    if (out == std::string::npos) continue;
    const fs::path within = fs::path(word.substr(out)).lexically_normal();
    if (*within.begin() != "{out}")
      io::fail<UsageError>("{:?} is not within {{out}}, which is a folder; write {{out}}/NAME", word);
    if (word.find("{}", out) != std::string::npos || word.find("{stem}", out) != std::string::npos)
      io::fail<UsageError>("{:?} has the input's whole path within {{out}}; write {{name}} for its name",
                           word);
  }
  check_outputs_differ(command);
}

}  // namespace

io::Words take_option(io::Words& words, const std::string& name, char letter) {
  const std::string long_form = "--" + name;
  const std::string short_form{'-', letter};
  io::Words values;
  io::Words others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if ((*word == long_form || *word == short_form) && word + 1 != words.end()) {
      values.push_back(*++word);
    } else if (word->starts_with(long_form + "=")) {
      values.push_back(word->substr(long_form.size() + 1));
    } else if (word->starts_with(short_form)) {
      values.push_back(word->substr(short_form.size()));
    } else {
      others.push_back(*word);
    }
  }
  words = std::move(others);
  return values;
}

io::Words Batch::command_for(const Task& task, const fs::path& results) const {
  const std::array<std::pair<std::string_view, std::string>, 4> placeholders{
      {{"{}", task.input},
       {"{stem}", without_extension(task.input)},
       {"{out}", results},
       {"{name}", task.name}}};
  io::Words words;
  for (std::string_view rest : command) {
    std::string& word = words.emplace_back();
    while (!rest.empty()) {
      const auto* found =
          std::ranges::find_if(placeholders, [&](const auto& one) { return rest.starts_with(one.first); });
      word += found != placeholders.end() ? found->second : rest.substr(0, 1);
      rest.remove_prefix(found != placeholders.end() ? found->first.size() : 1);
    }
  }
  return words;
}

Arguments Batch::arguments_for(const Task& task) const {
  const io::Words words = command_for(task, output / task.name);
  try {
    for (const Command& known : all_commands()) {
      if (known.name != words.front()) continue;
      Arguments arguments = parse_arguments(known, {words.begin() + 1, words.end()});
      given_settings(arguments);  // may throw
      return arguments;
    }
  } catch (const UsageError&) {
    // The task will say what is wrong.
  }
  return {.operands = {task.input}, .options = {}};
}

Batch make_batch(const io::Words& command, const io::Words& inputs, const fs::path& output) {
  check_command(command);
  if (inputs.empty()) throw UsageError("batch needs inputs before --; see `tactus batch --help`");
  Batch batch{service::random_id(), command, fs::current_path(), absolute_name(output), {}};
  for (const std::string& input : inputs) {
    if (std::error_code ignored; !fs::exists(input, ignored))
      io::fail_in(input, "does not exist; check the name");
    const fs::path path = absolute_name(input);
    batch.tasks.push_back({name_of(path, 0), path});
  }
  name_apart(batch.tasks);
  return batch;
}

void write_batch(const fs::path& file, const Batch& batch) {
  io::Words fields{kFormat, batch.id, batch.working_folder, batch.output,
                   std::to_string(batch.command.size())};
  fields.insert(fields.end(), batch.command.begin(), batch.command.end());
  for (const auto& [name, input] : batch.tasks) fields.insert(fields.end(), {name, input});
  service::write_durably(file, fmt::to_string(fmt::join(fields, std::string_view("\0", 1))));
}

Batch read_batch(const fs::path& file) {
  std::istringstream fields(service::read_whole(file));
  const auto next = [&] {
    std::string field;
    if (!std::getline(fields, field, '\0')) io::fail_as_damaged(file, "it ends early");
    return field;
  };
  if (next() != kFormat) io::fail_in(file, "is no batch of this version; install one Tactus on all nodes");
  Batch batch{.id = next(), .command = {}, .working_folder = next(), .output = next(), .tasks = {}};
  const double words = io::parse_number(next()).value_or(0);
  while (batch.command.size() < words) batch.command.push_back(next());
  while (!fields.eof()) batch.tasks.push_back({next(), next()});
  return batch;
}

}  // namespace tactus::tools::batch
