#pragma once

#include <list>
#include <mutex>

#include "sched/time.hpp"
#include "tools/service/http/exchange.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service::http {

/// Makes small live images for pages, in 16 bits so that a page can set its own window. All requests take
/// turns within one budget, so more pages get fewer images each, and cost the frames no more.
class Previews {
 public:
  explicit Previews(const LiveState& live) : live_(live) {}

  Reply answer(ScanId id, const Request& request);

 private:
  struct Preview {
    Preview(ScanId id, const ImageChoice& chosen, LatestImage latest, const LiveState& live);

    ScanId scan;
    ImageChoice choice;
    std::uint64_t frame;
    sched::Time made = sched::Clock::now();
    Reply reply;
    std::string anatomy;   ///< has a byte for each pixel of a quantity, or is empty
    std::string contours;  ///< JSON
  };

  const Preview& find_or_make(ScanId id, const Request& request);

  const LiveState& live_;
  std::mutex turn_;
  sched::Time next_turn_;
  std::list<Preview> kept_;  ///< the latest comes first
};

}  // namespace tactus::service::http
