// What a user is told about the findings of a scan that has ended.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// A note that holds for several series comes once.
inline std::vector<std::string> notes_on_series(const Protocol& protocol,
                                                const std::map<io::SeriesKey, Findings>& all) {
  std::vector<std::string> notes;
  for (const auto& [series, findings] : all) {
    for (const std::string& note : protocol.notes_on(findings)) {
      if (std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  return notes;
}

}  // namespace tactus::protocols
