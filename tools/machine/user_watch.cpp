#include "tools/machine/user_watch.hpp"

#include <fcntl.h>
#include <glob.h>
#include <linux/input.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <span>

#include "kernels/runtime/scope_exit.hpp"

namespace tactus::tools {
namespace {

std::vector<std::string> paths_like(const std::string& pattern) {
  glob_t found{};
  const ScopeExit release([&] { globfree(&found); });
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// Sensors and joysticks report positions all by themselves, and a touch comes as a key too.
bool is_by_hand(const input_event& event) { return event.type == EV_KEY || event.type == EV_REL; }

}  // namespace

UserWatch::Clock::time_point UserWatch::last_use() {
  unreadable_.clear();
  for (const std::string& pattern : patterns_) {
    for (const std::string& path : paths_like(pattern)) {
      if (std::filesystem::path(path).filename().native().starts_with("event")) {
        if (has_events(path)) last_use_ = Clock::now();
      } else if (struct stat status{}; stat(path.c_str(), &status) == 0) {
        last_use_ = std::max(last_use_, Clock::from_time_t(status.st_atime));
      }
    }
  }
  return last_use_ = std::min(last_use_, Clock::now());
}

std::vector<std::string> UserWatch::unmatched_patterns() const {
  std::vector<std::string> patterns = patterns_;
  std::erase_if(patterns, [](const std::string& pattern) { return !paths_like(pattern).empty(); });
  return patterns;
}

bool UserWatch::has_events(const std::string& path) {
  io::Descriptor& input = inputs_[path];
  if (!input.is_open()) input = io::Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!input.is_open()) {
    unreadable_.push_back(path);
    return false;
  }
  bool has_some = false;
  std::array<input_event, 64> events{};
  ssize_t bytes = 0;
  while ((bytes = read(input.get(), events.data(), sizeof(events))) > 0)
    has_some |= std::ranges::any_of(std::span(events).first(bytes / sizeof(input_event)), is_by_hand);
  if (bytes < 0 && errno != EAGAIN) input = io::Descriptor();  // It was unplugged, and its name is free.
  return has_some;
}

}  // namespace tactus::tools
