#include "tools/outputs/access_limit.hpp"

#include <endian.h>
#include <fmt/format.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// POSIX's group class is everybody whose permissions are bounded by the group's bits of the mode.
struct GroupClass {
  std::string members;
  mode_t common_permissions = S_IRWXO;
};

GroupClass group_class_of(const fs::path& path, const struct stat& status) {
  constexpr const char* kAcl = "system.posix_acl_access";
  std::string acl(std::max<ssize_t>(0, getxattr(path.c_str(), kAcl, nullptr, 0)), '\0');
  if (!acl.empty()) acl.resize(std::max<ssize_t>(0, getxattr(path.c_str(), kAcl, acl.data(), acl.size())));
  GroupClass group{std::to_string(status.st_gid), (status.st_mode & S_IRWXG) >> 3};
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= acl.size(); at += sizeof entry) {
    std::memcpy(&entry, &acl[at], sizeof entry);
    const int tag = le16toh(entry.e_tag);
    if (tag != ACL_USER && tag != ACL_GROUP && tag != ACL_GROUP_OBJ) continue;
    group.members += fmt::format(" {}:{}:{}", tag, entry.e_id, entry.e_perm);
    group.common_permissions &= le16toh(entry.e_perm);
  }
  return group;
}

}  // namespace

std::optional<AccessLimit::Restriction> AccessLimit::restriction_of(const fs::path& path, mode_t other_bit) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const GroupClass group = group_class_of(path, status);
  if ((status.st_mode & group.common_permissions & other_bit) != 0) return std::nullopt;
  // The write bit of a folder above an input says nothing of who may change that input.
  const mode_t write_bit = other_bit == S_IXOTH ? S_IWGRP : status.st_mode & S_IWGRP;
  const bool lets_group_in = (status.st_mode & (other_bit << 3)) != 0;
  return Restriction{status.st_uid, group.members, lets_group_in ? S_IRGRP | write_bit | S_IXGRP : 0};
}

AccessLimit::AccessLimit(const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    add(input);
    std::error_code missing;
    const fs::path file = fs::canonical(input, missing);
    for (fs::path folder = file.parent_path(); folder.has_filename() && !folders_above_.contains(folder);
         folder = folder.parent_path())
      folders_above_[folder] = restriction_of(folder, S_IXOTH);
  }
}

AccessLimit AccessLimit::within(const fs::path& folder) const {
  std::error_code unreadable;
  std::map<fs::path, std::optional<Restriction>> only_above_inputs = folders_above_;
  bool is_private = false;
  for (fs::path above = fs::weakly_canonical(fs::absolute(folder / ".", unreadable), unreadable);
       above.has_relative_path(); above = above.parent_path()) {
    // A folder above both protects the output as it does the input.
    if (!above.has_filename() || only_above_inputs.erase(above) > 0) continue;
    const std::optional<Restriction> own = restriction_of(above, S_IXOTH);
    is_private = is_private || (own && own->group_bits == 0);
  }
  AccessLimit limit;
  limit.restrictions_ = restrictions_;
  for (const auto& [path, restriction] : only_above_inputs) {
    if (restriction && !is_private) limit.restrictions_.insert(*restriction);
  }
  return limit;
}

void AccessLimit::add(const fs::path& file) {
  if (const std::optional<Restriction> restriction = restriction_of(file, S_IROTH))
    restrictions_.insert(*restriction);
}

mode_t AccessLimit::umask() const {
  mode_t denied = 0;
  for (const Restriction& restriction : restrictions_)
    denied |= (S_IRWXG & ~restriction.group_bits) | S_IRWXO;
  return denied;
}

bool AccessLimit::allows_owner(uid_t owner) const {
  return std::ranges::all_of(restrictions_, [owner](const Restriction& one) { return one.owner == owner; });
}

void AccessLimit::apply(const fs::path& output, std::optional<mode_t> mode) const {
  struct stat status {};
  if (stat(output.c_str(), &status) != 0) return;
  mode_t allowed = mode.value_or(status.st_mode) & ACCESSPERMS & ~umask();
  const std::string group = group_class_of(output, status).members;
  if (std::ranges::any_of(restrictions_, [&](const Restriction& one) { return one.group != group; }))
    allowed &= ~S_IRWXG;
  // Not every file system has permissions.
  if (allowed != (status.st_mode & ACCESSPERMS)) chmod(output.c_str(), allowed | (status.st_mode & S_ISGID));
}

NarrowedUmask::NarrowedUmask(mode_t more) : before_(::umask(S_IRWXG | S_IRWXO)) { ::umask(before_ | more); }
NarrowedUmask::~NarrowedUmask() { ::umask(before_); }

}  // namespace tactus::tools
