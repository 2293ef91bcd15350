#include "protocols/stages/user/host_runner.hpp"

#include <fmt/core.h>
#include <link.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "io/fail.hpp"
#include "protocols/stages/user/memory_file.hpp"

namespace tactus::protocols {
namespace {

/// A stage gets this program's runtime libraries, so it need not name them, nor the machine have them.
io::Words runner_words(const std::string& function) {
  io::Words words{"tactus-stage", function};
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
    const std::string name = std::filesystem::path(library->dlpi_name).filename();
    for (const char* runtime : {"libm.so", "libmvec.so", "libgcc_s.so", "libstdc++.so", "libgomp.so"}) {
      if (name.starts_with(runtime)) static_cast<io::Words*>(list)->emplace_back(library->dlpi_name);
    }
    return 0;
  };
  dl_iterate_phdr(add, &words);
  return words;
}

}  // namespace

HostRunner::SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    io::fail("a host stage cannot be started ({})", io::describe_errno(errno));
  ours = io::Descriptor(ends[0]);
  theirs = io::Descriptor(ends[1]);
}

HostRunner::HostRunner(const io::Descriptor& library, const std::string& function)
    : process_(fmt::format("/proc/self/fd/{}", static_cast<int>(kRunnerProgram)), runner_words(function),
               {requests_.theirs.get(), lifeline_.theirs.get(), library.get(),
                memory_file_of(runner_bytes()).get()}) {
  requests_.theirs = io::Descriptor();
  lifeline_.theirs = io::Descriptor();
}

HostRunner::~HostRunner() {
  constexpr int kPatienceMs = 1000;  // a process that waits for a lost disk does not die
  dismiss();
  pollfd hang_up{lifeline_.ours.get(), 0, 0};
  poll(&hang_up, 1, kPatienceMs);
  process_.kill();
}

void HostRunner::send(runner_message request, int file) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(file))> control{};
  iovec content{&request, sizeof(request)};
  msghdr header{};
  header.msg_iov = &content;
  header.msg_iovlen = 1;
  if (file >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof(file));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof(file));
  }
  // Without its socket the worker ends, if it has not already.
  if (sendmsg(requests_.ours.get(), &header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
    requests_.ours = io::Descriptor();
}

HostRunner::News HostRunner::listen(std::chrono::milliseconds patience) {
  std::array<pollfd, 2> events{{{requests_.ours.get(), POLLIN, 0}, {lifeline_.ours.get(), POLLIN, 0}}};
  poll(events.data(), events.size(), static_cast<int>(patience.count()));
  if (events[0].revents != 0) {
    runner_message answer{};
    if (recv(events[0].fd, &answer, sizeof(answer), MSG_DONTWAIT | MSG_TRUNC) == sizeof(answer))
      return {answer, std::nullopt};
    requests_.ours = io::Descriptor();  // the worker is ending, or will at its next read
  }
  if (events[1].revents == 0) return {};
  int end = -SIGKILL;  // which is how a worker ends of which the runner tells nothing
  recv(events[1].fd, &end, sizeof(end), MSG_DONTWAIT);
  return {std::nullopt, end};
}

void HostRunner::dismiss() const { shutdown(lifeline_.ours.get(), SHUT_WR); }

}  // namespace tactus::protocols
