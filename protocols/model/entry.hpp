#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "kernels/error.hpp"

namespace tactus::protocols {

/// A value in a protocol file, as text, with the file and line at which it stands.
struct Entry {
  std::string text;
  std::string place;

  [[noreturn]] void refuse(const std::string& cause) const { throw Error(place + ": " + cause); }
  template <class First, class... More>
  [[noreturn]] void refuse(fmt::format_string<First, More...> cause, First&& first, More&&... more) const {
    refuse(fmt::format(cause, std::forward<First>(first), std::forward<More>(more)...));
  }

  /// Runs `work`, and puts this place in front of its errors.
  template <class Work>
  auto blame(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      refuse(error.what());
    }
  }
};

}  // namespace tactus::protocols
