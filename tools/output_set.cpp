#include "tools/output_set.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "io/fail.hpp"
#include "io/numbered_name.hpp"
#include "io/pending_file.hpp"
#include "io/volume_file.hpp"
#include "tools/hidden_folder.hpp"
#include "tools/service/jobs/durable_file.hpp"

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

/// Who could not read the older file shall not read the new one. Not every file system has such rights.
void copy_access_rights(const fs::path& older, const fs::path& newer) {
  struct stat status {};
  if (stat(older.c_str(), &status) != 0) return;
  chmod(newer.c_str(), status.st_mode & ACCESSPERMS);
  for (const uid_t owner : {status.st_uid, geteuid()}) {
    if (chown(newer.c_str(), owner, status.st_gid) == 0) return;
  }
}

}  // namespace

/// What was written for one name: a file, a cfl pair, a sequence of pictures or a folder of slices.
class OutputSet::Output {
 public:
  explicit Output(const fs::path& path)
      : path_(path), target_(behind_link(path)), staged_(target_.parent_path(), path) {}

  fs::path staged_path() const { return staged_.path() / path_.filename(); }

  /// Changes no older file.
  void check() {
    for (const fs::directory_entry& entry : fs::directory_iterator(staged_.path())) {
      const fs::path name = path_.parent_path() / entry.path().filename();
      entry.is_directory() ? io::check_volume_output(name) : io::check_writable(name);
      files_.push_back({name.filename(), is_taken(name)});
    }
    std::ranges::sort(files_, {}, &File::name);
  }

  void list_replaced(std::vector<std::string>& names) const {
    for (const File& file : files_) {
      if (file.replaces) names.push_back(path_.parent_path() / file.name);
    }
  }

  void flush() const {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staged_.path())) {
      if (entry.is_regular_file()) service::flush_to_disk(entry.path());
    }
  }

  void publish() {
    for (File& file : files_) {
      const fs::path target = target_of(file);
      std::error_code error;
      if (file.replaces) set_aside(file, target, error);
      if (!error) move(staged_.path() / file.name, target, error);
      if (error) io::fail_to_write(path_.parent_path() / file.name, error.message());
      file.is_published = true;
    }
  }

  /// Undoes as much as publish() has done.
  void withdraw() {
    for (const File& file : files_) {
      const fs::path target = target_of(file);
      std::error_code error;
      if (file.is_published && (file.older == nullptr || fs::is_directory(target, error)))
        fs::remove_all(target, error);
      if (file.older == nullptr) continue;
      fs::rename(file.older->path() / file.name, target, error);
      if (!error) continue;
      file.older->keep();
      fmt::print(stderr, "The older {} is now in {}\n", target.string(), file.older->path().string());
    }
  }

 private:
  struct File {
    std::string name;
    bool replaces = false;
    bool is_published = false;
    HiddenFolder* older = nullptr;  ///< holds the file that it replaces, once that is set aside
  };

  /// A sequence replaces links themselves: they may well lead to the input's frames.
  fs::path target_of(const File& file) const {
    fs::path path = path_.parent_path() / file.name;
    const auto counter = io::find_counter(path_);
    if (counter && counter->gives(file.name)) return path;
    return file.name == path_.filename() ? target_ : behind_link(path);
  }

  HiddenFolder& folder_beside(const fs::path& target) {
    if (beside_.empty() || beside_.back().path().parent_path() != target.parent_path())
      beside_.emplace_back(target.parent_path(), path_);
    return beside_.back();
  }

  void set_aside(File& file, const fs::path& target, std::error_code& error) {
    copy_access_rights(target, staged_.path() / file.name);
    HiddenFolder& folder = folder_beside(target);
    // With a second name, the first is never missing. Folders and some file systems have none.
    fs::create_hard_link(target, folder.path() / file.name, error);
    if (error) fs::rename(target, folder.path() / file.name, error);
    if (!error) file.older = &folder;
  }

  /// The two files of a pair may be links to different disks.
  void move(const fs::path& staged, const fs::path& target, std::error_code& error) const {
    fs::rename(staged, target, error);
    if (error != std::errc::cross_device_link) return;
    const HiddenFolder folder(target.parent_path(), path_);
    const fs::path copy = folder.path() / staged.filename();
    if (!fs::copy_file(staged, copy, error)) return;
    service::flush_to_disk(copy);
    fs::rename(copy, target, error);
  }

  fs::path path_;
  fs::path target_;
  HiddenFolder staged_;
  std::list<HiddenFolder> beside_;
  std::vector<File> files_;
};

OutputSet::OutputSet(const InterruptGuard& interrupts) : interrupts_(interrupts) {}
OutputSet::~OutputSet() = default;

fs::path OutputSet::stage(const fs::path& path) {
  std::error_code ignored;
  const bool is_series = path.extension() == ".dcm" && fs::is_directory(path, ignored);
  if (!is_series) io::check_writable(path);
  return outputs_.emplace_back(path).staged_path();
}

void OutputSet::write(const fs::path& path, std::string_view bytes) { io::write_whole(stage(path), bytes); }

void OutputSet::publish() {
  std::vector<std::string> replaced;
  for (Output& output : outputs_) {
    output.check();
    output.list_replaced(replaced);
  }
  // A power cut could else leave neither the older file nor the new one. With none at stake, nobody waits.
  if (!replaced.empty()) std::ranges::for_each(outputs_, &Output::flush);
  interrupts_.check();
  try {
    std::ranges::for_each(outputs_, &Output::publish);
  } catch (const std::exception&) {
    std::ranges::for_each(outputs_, &Output::withdraw);
    throw;
  }
  outputs_.clear();

  if (replaced.empty()) return;
  constexpr std::size_t kMostListed = 8;
  const std::size_t listed = std::min(replaced.size(), kMostListed);
  fmt::print(stderr, "Replaced the older {}{}\n", fmt::join(std::span(replaced).first(listed), ", "),
             listed < replaced.size() ? fmt::format(" and {} more", replaced.size() - listed) : "");
}

void write_output(const fs::path& path, std::string_view bytes) {
  const InterruptGuard interrupts;
  OutputSet outputs(interrupts);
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
