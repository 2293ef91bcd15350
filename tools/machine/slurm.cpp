#include "tools/machine/slurm.hpp"

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/text/text.hpp"

namespace tactus::tools::slurm {
namespace {

std::string ask(io::Words words, const io::Words& more = {}) {
  words.insert(words.end(), more.begin(), more.end());
  io::Words environment = io::own_environment();
  // People set these for their own lists, and they would hide jobs and nodes from ours.
  std::erase_if(environment, [](const std::string& variable) {
    return variable.starts_with("SQUEUE_") || variable.starts_with("SINFO_") ||
           variable.starts_with("SCANCEL_");
  });
  try {
    return io::output_of(words, environment);
  } catch (const Error& error) {
    const std::string_view said = error.what();
    if (said.find("configuration source") != std::string_view::npos) throw Unconfigured(error.what());
    if (said.find("Unable to contact") == std::string_view::npos &&
        said.find("timed out") == std::string_view::npos)
      throw;
    io::fail("Slurm's controller cannot be reached ({}); try `scontrol ping`", said);
  }
}

/// Splits the lines that have `count` fields with bars between them. The last field may hold bars itself.
std::vector<io::Words> table_of(const std::string& text, std::size_t count) {
  std::vector<io::Words> rows;
  for (std::string_view line : io::split(text, "\n")) {
    io::Words row;
    for (std::size_t bar = 0; row.size() + 1 < count && (bar = line.find('|')) != std::string_view::npos;) {
      row.emplace_back(line.substr(0, bar));
      line.remove_prefix(bar + 1);
    }
    row.emplace_back(line);
    if (row.size() == count) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

std::vector<Node> nodes(const std::string& name) {
  const io::Words selection = name.empty() ? io::Words() : io::Words{"--all", "--nodes=" + name};
  std::vector<Node> found;
  for (const io::Words& row :
       table_of(ask({"sinfo", "--noheader", "--Node", "--format=%N|%w|%f|%E"}, selection), 4)) {
    if (std::ranges::count(found, row[0], &Node::name) > 0) continue;  // Each partition lists it.
    const std::vector<std::string_view> features = io::split(row[2], ",");
    found.push_back({row[0], std::lround(io::parse_number(row[1]).value_or(0)),
                     row[2] == "(null)" ? io::Words() : io::Words(features.begin(), features.end()),
                     row[3] == "none" ? "" : row[3]});
  }
  return found;
}

void update_node(const std::string& name, const io::Words& changes) {
  ask({"scontrol", "update", "NodeName=" + name}, changes);
}

std::vector<Job> jobs(const std::string& selection) {
  std::vector<Job> found;
  for (const io::Words& row :
       table_of(ask({"squeue", "--noheader", "--all", "--array", "--format=%i|%T|%r", selection}), 3))
    found.push_back({row[0], row[1] == "RUNNING", row[2]});
  return found;
}

std::string submit(const io::Words& words) {
  const std::string answer = ask({"sbatch", "--parsable"}, words);
  return answer.substr(0, answer.find_first_of(";\n"));
}

void requeue(const std::string& job) { ask({"scontrol", "requeue", job}); }

void cancel(const std::string& job) { ask({"scancel", job}); }

}  // namespace tactus::tools::slurm
