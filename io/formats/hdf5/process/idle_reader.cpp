#include "io/formats/hdf5/process/idle_reader.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace tactus::io::hdf5 {

ReaderUse::ReaderUse(const std::filesystem::path& path) : niceness(getpriority(PRIO_PROCESS, gettid())) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;  // The reader will say what is wrong.
  device = status.st_dev;
  inode = status.st_ino;
  changed_ns = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
}

IdleReader& IdleReader::of_program() {
  static IdleReader idle;
  return idle;
}

void IdleReader::keep(const ReaderUse& use, Descriptor socket) {
  const std::lock_guard lock(mutex_);
  use_ = use;
  socket_ = std::move(socket);
}

Descriptor IdleReader::take(const ReaderUse& use) {
  const std::lock_guard lock(mutex_);
  pollfd end{socket_.get(), POLLIN, 0};  // an idle reader's only packet is its last
  return use == use_ && poll(&end, 1, 0) == 0 ? std::move(socket_) : Descriptor();
}

}  // namespace tactus::io::hdf5
