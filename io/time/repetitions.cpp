#include "io/time/repetitions.hpp"

#include <algorithm>
#include <functional>
#include <set>

namespace tactus::io {

void Repetitions::add(const FrameLabel& label) {
  std::vector<std::int64_t>& counts = counts_[label.series];
  counts.push_back(counts.empty()
                       ? label.repetition
                       : counts.back() + static_cast<std::int16_t>(label.repetition - counts.back()));
}

std::vector<std::int64_t> Repetitions::shared() const {
  std::set<std::int64_t> all;
  std::size_t images = 0;
  for (const auto& [series, counts] : counts_) {
    if (std::ranges::adjacent_find(counts, std::greater_equal()) != counts.end()) return {};
    all.insert(counts.begin(), counts.end());
    images += counts.size();
  }
  if (all.size() == images) return {};
  return {all.begin(), all.end()};
}

}  // namespace tactus::io
