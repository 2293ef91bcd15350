#pragma once

#include <algorithm>
#include <cctype>

#include "io/fail.hpp"
#include "io/formats/dicom/store.hpp"
#include "io/text/text.hpp"

namespace tactus::tools {

/// Throws UsageError for a host or a title that DCMTK would cut short or misread.
inline void check_peer(const io::dicom::Peer& peer) {
  constexpr std::size_t kMostHostBytes = 120;
  constexpr std::size_t kMostTitleBytes = 16;
  const auto fits_host = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  if (peer.host.empty() || peer.host.size() > kMostHostBytes || !std::ranges::all_of(peer.host, fits_host))
    io::fail<UsageError>("the host cannot be {:?}; give a name or an IPv4 address", peer.host);
  const auto fits_title = [](unsigned char letter) {
    return letter >= ' ' && letter <= '~' && letter != '\\';
  };
  for (const std::string& title : {peer.called_ae, peer.calling_ae}) {
    if (io::trimmed(title).empty() || title.size() > kMostTitleBytes ||
        !std::ranges::all_of(title, fits_title))
      io::fail<UsageError>("an AE title cannot be {:?}; give 1 to 16 ASCII characters, and no backslash",
                           title);
  }
}

}  // namespace tactus::tools
