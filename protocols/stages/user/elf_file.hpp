#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string>

namespace tactus::protocols {

/// Whether an ELF file lacks its tables, which come last. Loaders take no length, and would crash.
inline bool is_cut_short(const std::string& elf) {
  Elf64_Ehdr header{};
  if (elf.size() < sizeof(header)) return true;
  std::memcpy(&header, elf.data(), sizeof(header));
  const auto ends_beyond = [&](std::uint64_t offset, std::uint64_t count, std::uint64_t bytes) {
    return offset > elf.size() || count * bytes > elf.size() - offset;
  };
  return ends_beyond(header.e_shoff, header.e_shnum, header.e_shentsize) ||
         ends_beyond(header.e_phoff, header.e_phnum, header.e_phentsize);
}

}  // namespace tactus::protocols
