#include "protocols/stages/user/memory_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "io/fail.hpp"

namespace tactus::protocols {
namespace {

[[noreturn]] void fail_to_share(std::size_t bytes) {
  io::fail("{} bytes cannot be shared with a host stage ({})", bytes, io::describe_errno(errno));
}

io::Descriptor sealed_file(std::size_t bytes) {
  io::Descriptor file(memfd_create("host stage", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.is_open() || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    fail_to_share(bytes);
  return file;
}

}  // namespace

io::Descriptor memory_file_of(std::string_view content) {
  io::Descriptor file = sealed_file(content.size());
  if (std::cmp_not_equal(write(file.get(), content.data(), content.size()), content.size()))
    fail_to_share(content.size());
  return file;
}

SharedMemory::SharedMemory(std::size_t bytes)
    : file_(sealed_file(bytes)),
      bytes_(bytes),
      data_(static_cast<std::byte*>(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file_.get(), 0))) {
  if (data_ == MAP_FAILED) fail_to_share(bytes);
}

SharedMemory::~SharedMemory() { munmap(data_, bytes_); }

}  // namespace tactus::protocols
