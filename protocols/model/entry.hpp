#pragma once

#include <string>

#include "kernels/error.hpp"

namespace tactus::protocols {

/// A value of a file as text, and where it stands.
struct Entry {
  std::string text;
  std::string place;

  [[noreturn]] void refuse(const std::string& cause) const { throw Error(place + ": " + cause); }

  /// Gives this place to what `work` throws.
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
