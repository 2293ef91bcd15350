#include "io/net/igtl_server.hpp"

#include <sys/socket.h>

#include "io/net/igtl_image.hpp"
#include "kernels/runtime/scope_exit.hpp"

namespace tactus::io {

void IgtlServer::publish(const SharedBytes& image, const std::string& name, int frame_images) {
  const std::lock_guard lock(mutex_);
  for (SocketWriter* viewer : viewers_) {
    const auto encode = [image, name, time = std::chrono::system_clock::now()] {
      return WireBytes{{}, share(to_igtl_image(mrd::Message(*image), name, time))};
    };
    viewer->offer(encode, frame_images);
  }
}

void IgtlServer::serve(const AcceptedClient& client) {
  const int socket = client.socket;
  SocketWriter writer(socket);
  std::unique_lock lock(mutex_);
  viewers_.insert(&writer);
  lock.unlock();
  const ScopeExit leave([&] {
    const std::lock_guard again(mutex_);
    viewers_.erase(&writer);
  });
  std::array<char, 4096> ignored{};
  while (!ending_.stop_requested() && !writer.is_closed()) {
    // A viewer is at work while it takes images.
    if (writer.has_delivered(1)) {
      client.place.note_progress();
      client.place.await_client(Phase::kScanning);
    }
    if (await_readable(socket, std::chrono::milliseconds(100)) &&
        recv(socket, ignored.data(), ignored.size(), 0) <= 0)
      return;
  }
}

}  // namespace tactus::io
