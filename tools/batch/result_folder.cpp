#include "tools/batch/result_folder.hpp"

#include "io/fail.hpp"
#include "io/system/pending_file.hpp"
#include "tools/outputs/disk_sync.hpp"
#include "tools/outputs/hidden_folder.hpp"

namespace tactus::tools::batch {

namespace fs = std::filesystem;

void make_folders(const fs::path& folder, const AccessLimit& limit) {
  std::error_code error;
  if (fs::is_directory(folder, error)) return;
  make_folders(folder.parent_path(), limit);
  const NarrowedUmask narrowed(limit.umask());
  if (fs::create_directory(folder, error)) limit.apply(folder);
  if (error) io::fail_to_write(folder, error.message());
  sync_to_disk({folder, folder.parent_path()});
}

void publish_file(const fs::path& path, std::string_view bytes, AccessLimit limit) {
  limit.add(path);
  const NarrowedUmask narrowed(limit.umask());
  io::PendingFile file(path);
  limit.apply(file.temporary_path());
  file.append(bytes);
  sync_to_disk({file.temporary_path()});
  file.commit();
  sync_to_disk({path.parent_path()});
}

void publish_folder(const fs::path& results, const fs::path& name, AccessLimit limit,
                    const std::vector<fs::path>& kept) {
  make_folders(name.parent_path(), limit);
  std::error_code ignored;
  const bool replaces = fs::exists(name, ignored);
  for (const fs::path& path : tree_of(results)) {
    // Who could not read an older result shall not read the new one.
    if (replaces) limit.add(name / path.lexically_relative(results));
  }
  for (const fs::path& path : tree_of(results)) limit.apply(path);
  std::error_code error;
  for (const fs::path& entry : kept) {
    fs::copy(entry, results / entry.filename(), fs::copy_options::recursive | fs::copy_options::copy_symlinks,
             error);
    if (error)
      io::fail_in(entry, "is not from a batch, and cannot be kept ({}); move it out", error.message());
  }
  sync_to_disk(tree_of(results));

  // Network file systems cannot exchange two names in one step. The batch's own hidden folder is no place for
  // the older result, since that goes even if this process is killed.
  HiddenFolder aside(name.parent_path(), name);
  const fs::path older = aside.path() / name.filename();
  if (replaces) fs::rename(name, older, error);
  if (!error) fs::rename(results, name, error);
  // The same task has run twice at once.
  if (error == std::errc::directory_not_empty) return;
  try {
    if (error) io::fail_to_write(name, error.message());
    sync_to_disk({name.parent_path()});
  } catch (const Error&) {
    if (!error) fs::rename(name, results, ignored);
    if (fs::exists(older, ignored)) fs::rename(older, name, ignored);
    if (fs::exists(older, ignored)) aside.keep();
    throw;
  }
}

}  // namespace tactus::tools::batch
