#include "protocols/stages/user/shared_library.hpp"

#include <elf.h>

#include <cstdint>
#include <cstring>

#include "kernels/error.hpp"
#include "protocols/stages/user/memory_file.hpp"

namespace tactus::protocols {

bool is_cut_short(const std::string& elf) {
  Elf64_Ehdr header{};
  if (elf.size() < sizeof(header)) return true;
  std::memcpy(&header, elf.data(), sizeof(header));
  const auto ends_beyond = [&](std::uint64_t offset, std::uint64_t count, std::uint64_t bytes) {
    return offset > elf.size() || count * bytes > elf.size() - offset;
  };
  return ends_beyond(header.e_shoff, header.e_shnum, header.e_shentsize) ||
         ends_beyond(header.e_phoff, header.e_phnum, header.e_phentsize);
}

io::Descriptor copy_library(const std::string& bytes) {
  if (!bytes.starts_with(ELFMAG) || is_cut_short(bytes))
    throw Error("this is no whole shared library; build one with cc -shared -fPIC");
  return memory_file_of(bytes);
}

}  // namespace tactus::protocols
