#include "protocols/user/shared_library.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "io/fail.hpp"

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

SharedLibrary::SharedLibrary(const std::string& bytes) {
  if (!bytes.starts_with(ELFMAG) || is_cut_short(bytes))
    throw Error("this is no whole shared library; build one with cc -shared -fPIC");
  descriptor_ = memfd_create("host stage", MFD_CLOEXEC);
  const bool is_copied =
      descriptor_ >= 0 && std::cmp_equal(write(descriptor_, bytes.data(), bytes.size()), bytes.size());
  if (is_copied) handle_ = dlopen(path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  std::string cause = is_copied ? dlerror() : std::strerror(errno);
  if (cause.starts_with(path() + ": ")) cause.erase(0, path().size() + 2);
  close(descriptor_);
  io::fail("the library cannot be loaded: {}", cause);
}

SharedLibrary::~SharedLibrary() {
  dlclose(handle_);
  // Some libraries never unload. Such a one keeps its path, or it would pass for the next.
  if (void* stays = dlopen(path().c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    dlclose(stays);
  } else {
    close(descriptor_);
  }
}

void* SharedLibrary::find(const std::string& symbol) const { return dlsym(handle_, symbol.c_str()); }

}  // namespace tactus::protocols
