// Who may read what is made of patient data. See docs/commands.md.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tactus::tools {

/// Limits the permissions of an output, so that it lets nobody in whom one of its inputs keeps out. It
/// never takes away the owner's, and an input that all can read takes away none.
class AccessLimit {
 public:
  AccessLimit() = default;
  /// Inputs that do not exist are passed over.
  explicit AccessLimit(const std::vector<std::filesystem::path>& inputs);

  /// Returns the limit for outputs in `folder`, which the folders above the inputs may tighten.
  AccessLimit within(const std::filesystem::path& folder) const;
  /// Heeds one more file's own permissions, but not those of the folders above it.
  void add(const std::filesystem::path& file);

  /// Returns the bits that no output may have, whatever its group.
  mode_t umask() const;
  bool allows_owner(uid_t owner) const;
  /// Gives `output` as much of `mode`, or of its own, as is allowed.
  void apply(const std::filesystem::path& output, std::optional<mode_t> mode = {}) const;

 private:
  /// Describes a file or folder that keeps somebody out.
  struct Restriction {
    uid_t owner;
    std::string group;  ///< its number, and whomever an ACL names
    mode_t group_bits;

    auto operator<=>(const Restriction&) const = default;
  };

  /// Returns nothing if everybody has the permission `other_bit`.
  static std::optional<Restriction> restriction_of(const std::filesystem::path& path, mode_t other_bit);

  std::set<Restriction> restrictions_;
  std::map<std::filesystem::path, std::optional<Restriction>> folders_above_;
};

/// Adds to the process's umask for as long as it lives.
class NarrowedUmask {
 public:
  explicit NarrowedUmask(mode_t more);
  NarrowedUmask(const NarrowedUmask&) = delete;
  NarrowedUmask& operator=(const NarrowedUmask&) = delete;
  ~NarrowedUmask();

 private:
  mode_t before_;
};

}  // namespace tactus::tools
