#include "tools/bench/readout_feed.hpp"

#include "tools/latency/stopwatch.hpp"

namespace tactus::tools {

ReadoutFeed::ReadoutFeed(const Device& device, const protocols::Protocol& protocol,
                         const io::mrd::ScanHeader& header, protocols::Timing timing, TakeImages take_images)
    : protocol_(protocols::unpaced(protocol)),
      timing_(timing),
      take_images_(std::move(take_images)),
      // The header takes the way of a file's.
      ingest_(io::mrd::parse_scan_header(io::mrd::format_scan_header(header)), protocol.source_options(),
              notes_),
      scheduler_({device}) {}

void ReadoutFeed::push(std::span<const SimulatedReadout> readouts) {
  Stopwatch assembly;
  for (const SimulatedReadout& readout : readouts) {
    ingest_.push(readout.view());
    while (ingest_.pop(next_frame())) {
      assembly_ms_ += assembly.elapsed_ms();
      if (!scan_) start_scan();
      scan_->push(sched::Clock::now(), ingest_.was_held());
      ++pushed_;
      assembly = {};
    }
  }
  assembly_ms_ += assembly.elapsed_ms();
}

void ReadoutFeed::await() {
  // A scan that fails delivers nothing more.
  constexpr std::chrono::milliseconds kCheckInterval(100);
  const auto is_done = [this, kCheckInterval] {
    std::unique_lock lock(mutex_);
    return has_delivered_.wait_for(lock, kCheckInterval, [this] { return delivered_ == pushed_; });
  };
  while (!is_done()) scan_->check();
}

io::KspaceFrame& ReadoutFeed::next_frame() {
  return scan_ ? std::get<io::KspaceFrame>(scan_->next_frame()) : first_frame_;
}

void ReadoutFeed::start_scan() {
  const auto deliver = [this](const protocols::FrameSlot& slot, const sched::FrameEnd& /*end*/) {
    take_images_(slot);
    const std::lock_guard lock(mutex_);
    ++delivered_;
    has_delivered_.notify_one();
  };
  scan_.emplace(scheduler_, protocol_, ingest_.description(), protocols::FrameReceiver{deliver},
                protocols::LiveOptions{.timing = timing_});
  scan_->next_frame() = std::move(first_frame_);
  scan_->warm_up();
}

}  // namespace tactus::tools
