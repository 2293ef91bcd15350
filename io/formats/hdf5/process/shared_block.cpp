#include "io/formats/hdf5/process/shared_block.hpp"

#include <sys/shm.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::io::hdf5 {
namespace {

std::byte* attach_block(int id) {
  void* const start = id < 0 ? nullptr : shmat(id, nullptr, 0);
  if (id < 0 || reinterpret_cast<std::intptr_t>(start) == -1)
    throw std::system_error(errno, std::generic_category());
  return static_cast<std::byte*>(start);
}

}  // namespace

SharedBlock::SharedBlock(std::size_t size_bytes)
    : name_{shmget(IPC_PRIVATE, size_bytes, S_IRUSR | S_IWUSR), size_bytes} {
  // Linux lets others attach a removed block for as long as anyone has it.
  const ScopeExit remove([&] { shmctl(name_.id, IPC_RMID, nullptr); });
  start_.reset(attach_block(name_.id));
}

SharedBlock::SharedBlock(Name name) : name_(name), start_(attach_block(name.id)) {}

void SharedBlock::Detach::operator()(std::byte* start) const { shmdt(start); }

}  // namespace tactus::io::hdf5
