#include "io/formats/hdf5/process/reader_launcher.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>
#include <vector>

#include "io/formats/hdf5/hdf5.hpp"

namespace tactus::io::hdf5 {
namespace {

using ReaderWork = void (*)(int socket);
constexpr int kFirstFreeDescriptor = STDERR_FILENO + 1;

/// A packet that carries a function and a socket.
struct LaunchOrder {
  LaunchOrder() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  LaunchOrder(const LaunchOrder&) = delete;
  LaunchOrder& operator=(const LaunchOrder&) = delete;

  ReaderWork work = nullptr;
  iovec data{&work, sizeof work};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

/// On failure, both sockets are closed, and errno says why.
std::pair<Descriptor, Descriptor> packet_sockets() {
  std::array ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Leaves a new process with nothing but `socket`, under the number that it returns.
int detach_from(pid_t parent, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // both parents are main threads, which last as long as their process
  if (getppid() != parent) _exit(0);
  dup2(socket, kFirstFreeDescriptor);
  closefrom(kFirstFreeDescriptor + 1);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    close(stream);
    open("/dev/null", O_RDWR);
  }
  return kFirstFreeDescriptor;
}

/// The launcher's process runs this.
class ReaderParent {
 public:
  explicit ReaderParent(int orders) : orders_(orders) {
    prctl(PR_SET_NAME, "tactus-hdf5");
    // A signal for the whole process group is the program's to act on.
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    ends_ = Descriptor(signalfd(-1, &signals, SFD_NONBLOCK));
    const rlimit none{};
    setrlimit(RLIMIT_CORE, &none);  // a reader's crash is an expected outcome
  }

  [[noreturn]] void run() noexcept {
    for (;;) {
      std::vector<pollfd> watched{{orders_, POLLIN, 0}, {ends_.get(), POLLIN, 0}};
      for (const Reader& reader : readers_) watched.push_back({reader.socket.get(), POLLRDHUP, 0});
      poll(watched.data(), watched.size(), -1);
      for (std::size_t index = readers_.size(); index-- > 0;) {
        if (watched[2 + index].revents != 0) dismiss(index);
      }
      if (watched[1].revents != 0) report_ends();
      if (watched[0].revents != 0) take_order();
    }
  }

 private:
  struct Reader {
    pid_t pid;  // 0 once it has been waited for
    Descriptor socket;
  };

  static void report(Reader& reader, ReaderEnd end) {
    reader.pid = 0;
    send(reader.socket.get(), &end, sizeof end, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  void dismiss(std::size_t index) {
    if (readers_[index].pid > 0) kill(readers_[index].pid, SIGKILL);
    readers_.erase(readers_.begin() + index);
  }

  void report_ends() {
    signalfd_siginfo ignored{};
    while (::read(ends_.get(), &ignored, sizeof ignored) > 0) continue;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      for (Reader& reader : readers_) {
        if (reader.pid == pid) report(reader, {.wait_status = status});
      }
    }
  }

  void take_order() {
    LaunchOrder order;
    if (recvmsg(orders_, &order.header, 0) <= 0) {
      while (!readers_.empty()) dismiss(0);
      while (wait(nullptr) > 0) continue;
      _exit(0);
    }
    const cmsghdr* rights = CMSG_FIRSTHDR(&order.header);
    if (rights == nullptr) return;  // Without a free descriptor, the kernel has closed the socket.
    int socket = -1;
    std::memcpy(&socket, CMSG_DATA(rights), sizeof socket);
    H5open();  // The readers inherit the library ready for use.
    const pid_t launcher = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
      order.work(detach_from(launcher, socket));
      _exit(0);
    }
    const int error = errno;
    readers_.push_back({pid, Descriptor(socket)});
    if (pid < 0) report(readers_.back(), {.start_error = error});
  }

  int orders_;
  Descriptor ends_;
  std::vector<Reader> readers_;
};

/// The program's connection to the launcher.
class Launcher {
 public:
  Launcher() noexcept {
    const auto [ours, theirs] = packet_sockets();
    // This early, a standard stream may be closed, and its number free.
    if (ours.is_open()) orders_ = Descriptor(fcntl(ours.get(), F_DUPFD_CLOEXEC, kFirstFreeDescriptor));
    if (orders_.is_open()) pid_ = fork();
    if (pid_ == 0) ReaderParent(detach_from(program_, theirs.get())).run();
    if (pid_ < 0) start_error_ = errno;
  }
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  ~Launcher() {
    if (pid_ < 0 || getpid() != program_) return;
    shutdown(orders_.get(), SHUT_RDWR);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  bool has_ended() const {
    pollfd watched{orders_.get(), POLLRDHUP, 0};
    return pid_ > 0 && poll(&watched, 1, 0) > 0;
  }

  Descriptor launch(ReaderWork work) const {
    if (pid_ < 0) throw std::system_error(start_error_, std::generic_category());
    auto [ours, theirs] = packet_sockets();
    if (!ours.is_open()) throw std::system_error(errno, std::generic_category());
    LaunchOrder order;
    order.work = work;
    const int socket = theirs.get();
    cmsghdr* rights = CMSG_FIRSTHDR(&order.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof socket);
    std::memcpy(CMSG_DATA(rights), &socket, sizeof socket);
    if (TEMP_FAILURE_RETRY(sendmsg(orders_.get(), &order.header, MSG_NOSIGNAL)) < 0)
      throw std::system_error(errno, std::generic_category());
    return std::move(ours);
  }

 private:
  pid_t program_ = getpid();
  pid_t pid_ = -1;
  int start_error_ = 0;
  Descriptor orders_;
};

const Launcher the_launcher;

}  // namespace

Descriptor launch_reader(void (*work)(int socket)) { return the_launcher.launch(work); }

bool can_launch_readers() { return !the_launcher.has_ended(); }

}  // namespace tactus::io::hdf5
