#include "tools/outputs/output_set.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "io/fail.hpp"
#include "io/system/numbered_name.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/volume_file.hpp"
#include "tools/outputs/disk_sync.hpp"
#include "tools/outputs/hidden_folder.hpp"
#include "tools/outputs/output_paths.hpp"

namespace tactus::tools {

namespace fs = std::filesystem;

namespace {

/// Renaming onto a link would replace the link, not the file that it names.
fs::path behind_link(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored) && fs::exists(path, ignored) ? fs::canonical(path) : path;
}

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::optional<std::pair<dev_t, ino_t>> identity_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

void say_older(std::string_view verb, const std::vector<fs::path>& files) {
  if (files.empty()) return;
  constexpr std::size_t kMostListed = 8;
  const std::size_t listed = std::min(files.size(), kMostListed);
  const std::vector<std::string> names(files.begin(), files.begin() + listed);
  fmt::print(stderr, "{} the older {}{}\n", verb, fmt::join(names, ", "),
             listed < files.size() ? fmt::format(" and {} more", files.size() - listed) : "");
}

/// Holds older files and folders that have made way. They go with this object, unless they are brought back.
class SetAside {
 public:
  /// A file that is about to be replaced keeps its name meanwhile where the file system allows that.
  void take(const fs::path& file, bool is_replaced, const fs::path& name_in_errors) {
    if (folders_.empty() || folders_.back().path().parent_path() != file.parent_path())
      folders_.emplace_back(file.parent_path(), name_in_errors);
    const fs::path hidden = folders_.back().path() / file.filename();
    std::error_code error;
    if (is_replaced) fs::create_hard_link(file, hidden, error);
    if (!is_replaced || error) fs::rename(file, hidden, error);
    if (error) io::fail_to_write(name_in_errors, error.message());
    taken_.emplace_back(file, &folders_.back());
  }

  void bring_back() {
    for (const auto& [file, folder] : taken_) {
      std::error_code error;
      fs::rename(folder->path() / file.filename(), file, error);
      if (!error) continue;
      folder->keep();
      fmt::print(stderr, "The older {} is now in {}\n", file.string(), folder->path().string());
    }
  }

 private:
  std::list<HiddenFolder> folders_;
  std::vector<std::pair<fs::path, HiddenFolder*>> taken_;
};

}  // namespace

/// One output may be a file, a cfl pair, a sequence of pictures or a folder of slices.
class OutputSet::Output {
 public:
  Output(const fs::path& path, const AccessLimit& limit)
      : path_(path), target_(behind_link(path)), staged_(target_.parent_path(), path), of_inputs_(limit) {}

  fs::path staged_path() const { return staged_.path() / path_.filename(); }

  /// Finds the staged files and checks their targets, but changes no older file. Adds to the three lists.
  void check(std::vector<fs::path>& targets, std::vector<fs::path>& replaced,
             std::vector<fs::path>& outdated) {
    for (const fs::directory_entry& entry : fs::directory_iterator(staged_.path())) {
      const fs::path name = path_.parent_path() / entry.path().filename();
      entry.is_directory() ? io::check_volume_output(name) : io::check_writable(name);
      files_.push_back({name, entry.path(), target_of(name), is_taken(name)});
    }
    std::ranges::sort(files_, {}, &File::name);
    for (const File& file : files_) {
      targets.push_back(file.target);
      if (file.replaces) replaced.push_back(file.name);
    }
    if (files_.empty() || !is_frame(files_.front().name)) return;
    for (const fs::path& frame : older_frames(path_, files_.size())) outdated.push_back(frame);
  }

  /// Gives the staged files their permissions, and adds them to `written`.
  void prepare(std::vector<fs::path>& written) {
    // Who could not read a part of the older output shall read none of the new one.
    for (const File& file : files_) {
      const fs::path folder = file.target.parent_path();
      if (!limits_.contains(folder)) limits_[folder] = of_inputs_.within(folder);
      if (!file.replaces) continue;
      for (const fs::path& older : tree_of(file.target)) limits_[folder].add(older);
    }
    for (const File& file : files_) {
      set_permissions(file, file.staged);
      for (const fs::path& path : tree_of(file.staged)) written.push_back(path);
    }
  }

  void publish(SetAside& older) {
    for (File& file : files_) {
      if (file.replaces) older.take(file.target, true, file.name);
      std::error_code error;
      move(file, error);
      if (error) io::fail_to_write(file.name, error.message());
      file.is_published = true;
    }
  }

  /// Clears the way for the older files. A rename replaces a file, but no folder.
  void withdraw() {
    for (const File& file : files_) {
      std::error_code ignored;
      if (file.is_published && (!file.replaces || fs::is_directory(file.target, ignored)))
        fs::remove_all(file.target, ignored);
    }
  }

 private:
  struct File {
    fs::path name;
    fs::path staged;
    fs::path target;
    bool replaces = false;
    bool is_published = false;
  };

  bool is_frame(const fs::path& name) const {
    const auto counter = io::find_counter(path_);
    return counter && counter->gives(name.filename());
  }

  /// A sequence replaces links themselves: they may well lead to the input's frames.
  fs::path target_of(const fs::path& name) const {
    if (is_frame(name)) return name;
    return name.filename() == path_.filename() ? target_ : behind_link(name);
  }

  /// As far as the limit allows, a file gets the owner, group and mode of the one that it replaces.
  void set_permissions(const File& file, const fs::path& written) const {
    const AccessLimit& limit = limits_.at(file.target.parent_path());
    struct stat older {};
    const bool has_older = file.replaces && stat(file.target.c_str(), &older) == 0;
    for (const fs::path& path : tree_of(written)) {
      for (const uid_t owner : {limit.allows_owner(older.st_uid) ? older.st_uid : geteuid(), geteuid()}) {
        if (!has_older || chown(path.c_str(), owner, older.st_gid) == 0) break;
      }
      limit.apply(path, has_older && path == written ? std::optional(older.st_mode) : std::nullopt);
    }
  }

  /// The two files of a pair may be links to different disks.
  void move(const File& file, std::error_code& error) const {
    fs::rename(file.staged, file.target, error);
    if (error != std::errc::cross_device_link) return;
    const HiddenFolder folder(file.target.parent_path(), path_);
    const fs::path copy = folder.path() / file.staged.filename();
    if (!fs::copy_file(file.staged, copy, error)) return;
    set_permissions(file, copy);
    sync_to_disk({copy});
    fs::rename(copy, file.target, error);
  }

  fs::path path_;
  fs::path target_;
  HiddenFolder staged_;
  const AccessLimit& of_inputs_;
  std::map<fs::path, AccessLimit> limits_;  // by the folder of a target
  std::vector<File> files_;
};

OutputSet::OutputSet(const InterruptGuard& interrupts, std::vector<fs::path> inputs)
    : interrupts_(interrupts), inputs_(std::move(inputs)), limit_(inputs_), umask_(limit_.umask()) {}
OutputSet::~OutputSet() = default;

fs::path OutputSet::stage(const fs::path& path) {
  std::error_code ignored;
  const bool is_series = path.extension() == ".dcm" && fs::is_directory(path, ignored);
  if (!is_series) io::check_writable(path);
  return outputs_.emplace_back(path, limit_).staged_path();
}

void OutputSet::write(const fs::path& path, std::string_view bytes) { io::write_whole(stage(path), bytes); }

void OutputSet::remove(const fs::path& older) { outdated_.push_back(older); }

void OutputSet::check_outdated(const std::vector<fs::path>& targets) {
  if (outdated_.empty()) return;
  const auto resolved = [](const fs::path& file) {
    return fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
  };
  std::set<fs::path> written;
  for (const fs::path& target : targets) written.insert(resolved(target));
  std::set<std::optional<std::pair<dev_t, ino_t>>> read;
  for (const fs::path& input : inputs_) read.insert(identity_of(input));
  read.erase(std::nullopt);
  std::erase_if(outdated_, [&](const fs::path& file) {
    return read.contains(identity_of(file)) || written.contains(resolved(file));
  });
  for (const fs::path& file : outdated_) {
    if (fs::is_symlink(file)) continue;
    fs::is_directory(file) ? io::check_volume_output(file) : io::check_writable(file);
  }
}

void OutputSet::publish() {
  std::vector<fs::path> replaced;
  std::vector<fs::path> targets;
  for (Output& output : outputs_) output.check(targets, replaced, outdated_);
  check_outdated(targets);
  std::set<fs::path> folders;
  for (const std::vector<fs::path>* files : {&targets, &outdated_}) {
    for (const fs::path& file : *files) folders.insert(file.has_parent_path() ? file.parent_path() : ".");
  }
  std::vector<fs::path> written;
  for (Output& output : outputs_) output.prepare(written);
  sync_to_disk(written);
  interrupts_.check();

  SetAside older;
  try {
    for (Output& output : outputs_) output.publish(older);
    for (const fs::path& file : outdated_) older.take(file, false, file);
    sync_to_disk({folders.begin(), folders.end()});
  } catch (const std::exception&) {
    std::ranges::for_each(outputs_, &Output::withdraw);
    older.bring_back();
    throw;
  }
  outputs_.clear();
  say_older("Replaced", replaced);
  say_older("Removed", std::exchange(outdated_, {}));
}

void write_output(const fs::path& path, std::string_view bytes) {
  const InterruptGuard interrupts;
  OutputSet outputs(interrupts, {});
  outputs.write(path, bytes);
  outputs.publish();
}

std::string with_final_names(std::string message) {
  const std::string sample = io::temporary_name_in("").string() + '/';
  const std::string_view start = std::string_view(sample).substr(0, sample.find('-'));
  const std::string_view end = std::string_view(sample).substr(sample.rfind('.'));
  for (std::size_t at = 0; (at = message.find(start, at)) != std::string::npos;) {
    if (std::string_view(message).substr(at, sample.size()).ends_with(end)) {
      message.erase(at, sample.size());
    } else {
      ++at;
    }
  }
  return message;
}

}  // namespace tactus::tools
