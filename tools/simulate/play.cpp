#include "tools/simulate/play.hpp"

#include "kernels/error.hpp"

namespace tactus::tools {

void play_paced(const ReadFrame& read, protocols::LiveScan& scan, const PacingHooks& hooks) {
  std::optional<sched::Duration> period;
  sched::Time due;
  while (read(scan.next_frame())) {
    if (io::gives_image(scan.next_frame())) {
      if (!period) {
        scan.warm_up();
        period = scan.pace().period();
        if (!period)
          throw UsageError("the input does not say how fast its frames came; add --set period_ms=N");
        hooks.on_start();
        due = sched::Clock::now();
      }
      hooks.sleep_until(due);
      // A scanner that has been held up does not catch up in a burst.
      due = std::max(due, sched::Clock::now() - *period / 2);
      scan.push(sched::Clock::now());
      period = scan.pace().period();  // the frame may have corrected it
      due += *period;
    } else {
      scan.push(sched::Clock::now());
    }
  }
}

void play_unpaced(const ReadFrame& read, protocols::LiveScan& scan) {
  while (read(scan.next_frame())) scan.push(sched::Clock::now());
}

protocols::Protocol unpaced(protocols::Protocol protocol) {
  protocol.set("overrun", "wait");
  protocol.set("delay_ms", "off");
  return protocol;
}

}  // namespace tactus::tools
