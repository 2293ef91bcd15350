#include "tools/service/protocol_cache.hpp"

#include <algorithm>

#include "tools/service/names.hpp"

namespace tactus::service {

namespace fs = std::filesystem;
using protocols::Protocol;

ProtocolCache::ProtocolCache(fs::path folder, const Log& log) : folder_(std::move(folder)), log_(log) {
  for (const std::string& name : file_names()) {
    try {
      take(name);
    } catch (const Error& error) {
      log_.warning("protocol_wrong", {{"protocol", name}, {"cause", error.what()}});
    }
  }
}

ProtocolCache::Versions ProtocolCache::take(const std::string& name) {
  std::vector<std::string> names = protocols::built_in_protocols();
  if (std::ranges::count(names, name) > 0)
    return {std::make_shared<Protocol>(protocols::load_protocol(name))};
  check_plain_name("protocol", name);
  std::ranges::copy(file_names(), std::back_inserter(names));
  if (std::ranges::count(names, name) == 0)
    throw UsageError(protocols::unknown_name_message("protocol", name, names));

  Versions old = held(name);
  if (old.latest && !old.latest->sources.have_changed()) return old;
  try {
    // The lock is not held, since compiling must not hold up scans of other protocols.
    const auto fresh =
        std::make_shared<Protocol>(protocols::load_protocol(folder_ / (name + ".toml"), folder_));
    fresh->name = name;
    log_.info("protocol_loaded", {{"protocol", name}});
    const std::lock_guard lock(mutex_);
    return loaded_[name] = {fresh, old.earlier ? old.earlier : old.latest};
  } catch (const Error& error) {
    if (!old.latest) throw;
    log_.warning("protocol_wrong", {{"protocol", name}, {"cause", error.what()}});
    old.flaw = error.what();
    return old;
  }
}

void ProtocolCache::approve(const Versions& tried) {
  const std::lock_guard lock(mutex_);
  if (Versions& now = loaded_[tried.latest->name]; now.latest == tried.latest) now.earlier = nullptr;
}

std::vector<std::string> ProtocolCache::file_names() const {
  std::vector<std::string> names;
  std::error_code no_folder;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, no_folder)) {
    if (file.path().extension() == ".toml") names.push_back(file.path().stem());
  }
  return names;
}

ProtocolCache::Versions ProtocolCache::held(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return loaded_[name];
}

}  // namespace tactus::service
