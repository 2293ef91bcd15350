#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tactus::protocols {

/// The files that a protocol is made of.
class SourceFiles {
 public:
  SourceFiles() = default;
  /// With a `code_folder`, `read_code` refuses files outside of it.
  explicit SourceFiles(std::filesystem::path code_folder) : code_folder_(std::move(code_folder)) {}

  std::string read(const std::filesystem::path& path);
  std::string read_code(const std::filesystem::path& path);

  /// Only the service has a folder for code.
  bool is_served() const { return !code_folder_.empty(); }
  const std::vector<std::string>& paths() const { return paths_; }
  /// Identifies the state in which the files were read.
  const std::string& revision() const { return revision_; }
  bool have_changed() const;

 private:
  std::filesystem::path code_folder_;
  std::vector<std::string> paths_;
  std::string revision_;
};

/// Returns a text that changes whenever the file does.
std::string revision_of(const std::string& path);

}  // namespace tactus::protocols
