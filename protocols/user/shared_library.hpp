#pragma once

#include <string>

namespace tactus::protocols {

/// Whether an ELF file lacks its tables, which come last. Loaders take no length, and would crash.
bool is_cut_short(const std::string& elf);

/// Loaded from a copy in memory, so that its file can be rebuilt while a scan uses it, and then loaded again.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& bytes);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  /// Null if there is none.
  void* find(const std::string& symbol) const;

 private:
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

  int descriptor_ = -1;
  void* handle_ = nullptr;
};

}  // namespace tactus::protocols
