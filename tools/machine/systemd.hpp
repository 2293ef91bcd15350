// Messages to systemd. They go nowhere unless systemd has started the program.
#pragma once

#include <systemd/sd-daemon.h>

namespace tactus::tools::systemd {

inline void tell_ready() { sd_notify(0, "READY=1"); }
/// A unit with a watchdog is restarted when these stop.
inline void tell_alive() { sd_notify(0, "WATCHDOG=1"); }
inline void tell_stopping() { sd_notify(0, "STOPPING=1"); }

}  // namespace tactus::tools::systemd
