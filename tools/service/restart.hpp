// A GPU's context cannot be mended within its process. A new program under the same pid gets a new one, and
// stays the service to systemd, to a shell and to a container.
#pragma once

namespace tactus::service {

/// Starts this program anew with its arguments, even if its file has been replaced. Blocked signals stay
/// blocked, so none is lost. Throws an Error if it cannot.
[[noreturn]] void restart_program(int restarts);

/// Returns what the program before this one has passed as `restarts`, or 0. Call it before any thread is
/// started.
int take_over_from_restart();

}  // namespace tactus::service
