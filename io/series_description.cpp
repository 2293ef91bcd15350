#include "io/series_description.hpp"

#include <algorithm>

#include "io/text/text.hpp"

namespace tactus::io {
namespace {

bool is_ascii(unsigned char letter) { return letter < 0x80; }

}  // namespace

std::string series_description(const ScanDescription& scan) {
  constexpr std::size_t kMostBytes = 64;
  constexpr std::size_t kMostProtocolBytes = 24;
  const Study& study = scan.study;
  std::string maker = "Tactus";
  if (!scan.protocol.empty()) maker = "Tactus " + as_one_line(scan.protocol, kMostProtocolBytes);
  if (study.character_set != "ISO_IR 192")
    std::erase_if(maker, [](char letter) { return !is_ascii(letter); });
  const std::string& name = study.series_description.empty() ? study.protocol_name : study.series_description;
  // A text that switches between character sets cannot be cut or extended.
  const bool has_escapes = study.character_set != "ISO_IR 192" && name.find('\x1B') != std::string::npos;
  if (name.empty() || has_escapes) return maker;
  const std::string suffix = " (" + maker + ")";
  return as_one_line(name, kMostBytes - suffix.size()) + suffix;
}

std::string series_description_utf8(const ScanDescription& scan) {
  const std::string& character_set = scan.study.character_set;
  if (character_set == "ISO_IR 192") return series_description(scan);
  std::string text;
  for (const unsigned char letter : series_description(scan)) {
    if (is_ascii(letter)) {
      text += static_cast<char>(letter);
    } else if (character_set == "ISO_IR 100") {  // Latin-1
      text += {static_cast<char>(0xC0 | letter >> 6), static_cast<char>(0x80 | (letter & 0x3F))};
    } else {
      text += '?';
    }
  }
  return text;
}

ScanDescription for_output(ScanDescription scan, const std::string& output) {
  if (!output.empty()) scan.protocol += scan.protocol.empty() ? output : " " + output;
  return scan;
}

}  // namespace tactus::io
