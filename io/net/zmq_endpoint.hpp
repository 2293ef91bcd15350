#pragma once

#include "io/net/zeromq.hpp"
#include "io/system/descriptor.hpp"

namespace tactus::io {

/// Listens at tcp://HOST:PORT or ipc://PATH, as ZeroMQ reads those. The socket does not block. Throws an
/// Error if the endpoint cannot be had.
Descriptor listen_at_endpoint(const ZmqOptions& options);

/// `error` is the errno of the failed bind.
[[noreturn]] void fail_to_bind(const ZmqOptions& options, int error);

}  // namespace tactus::io
