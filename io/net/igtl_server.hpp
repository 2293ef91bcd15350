#pragma once

#include <mutex>
#include <set>
#include <stop_token>

#include "io/net/socket_writer.hpp"
#include "io/net/tcp_listener.hpp"

namespace tactus::io {

/// Sends images to OpenIGTLink clients, such as 3D Slicer. One that is slow misses some.
class IgtlServer {
 public:
  explicit IgtlServer(const TcpOptions& options)
      : listener_(options, [this](const AcceptedClient& client) { serve(client); }) {}
  ~IgtlServer() { ending_.request_stop(); }

  /// Takes an MRD image, of which a frame gives so many, and returns at once.
  void publish(const SharedBytes& image, const std::string& name, int frame_images = 1);

 private:
  void serve(const AcceptedClient& client);

  std::stop_source ending_;
  std::mutex mutex_;
  std::set<SocketWriter*> viewers_;
  TcpListener listener_;
};

}  // namespace tactus::io
