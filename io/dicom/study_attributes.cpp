#include "io/dicom/study_attributes.hpp"

#include <algorithm>
#include <utility>

#include "io/dicom/study_tags.hpp"
#include "io/text.hpp"

namespace tactus::io::dicom {
namespace {

constexpr std::string_view kDigitsAndDot = "0123456789.";
constexpr std::size_t kLongestText = 64;

bool is_uid(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ".");
  return parts.size() > 1 && text.size() <= kLongestText &&
         text.find_first_not_of(kDigitsAndDot) == std::string::npos &&
         std::cmp_equal(parts.size(), std::count(text.begin(), text.end(), '.') + 1) &&
         std::none_of(parts.begin(), parts.end(),
                      [](std::string_view part) { return part.size() > 1 && part[0] == '0'; });
}

/// From 2024-03-01 as XML has it, or 2024.03.01 as old DICOM does.
std::string as_date(std::string text) {
  constexpr std::size_t kDigits = 8;
  std::erase_if(text, [](char letter) { return letter == '-' || letter == '.'; });
  text.resize(kDigits);
  return std::all_of(text.begin(), text.end(), is_digit) ? text : "";
}

std::string as_time(std::string text) {
  constexpr std::size_t kLongest = 13;  // HHMMSS.FFFFFF
  std::erase(text, ':');
  text = text.substr(0, std::min(kLongest, text.find_first_not_of(kDigitsAndDot)));
  const std::size_t digits = std::min(text.find('.'), text.size());
  return digits == 6 || (digits == text.size() && (digits == 2 || digits == 4)) ? text : "";
}

std::string mended(Tag tag, const std::string& text, bool is_utf8) {
  constexpr std::size_t kLongestShortText = 16;
  constexpr std::size_t kLongestForeignBytes = 1024;
  if (tag.vr == "UI") return is_uid(text) ? text : new_uid();
  if (tag.vr == "DA") return as_date(text);
  if (tag.vr == "TM") return as_time(text);
  if (tag.id == kPatientSex.id) return text == "M" || text == "F" || text == "O" ? text : "";
  // Other character sets come from DICOM, so their texts are valid as they are.
  if (!is_utf8) return text.substr(0, kLongestForeignBytes);
  return as_one_line(text, tag.vr == "LO" || tag.vr == "PN" ? kLongestText : kLongestShortText);
}

}  // namespace

Attributes study_attributes(const Study& study, bool with_frame_of_reference) {
  Attributes attributes;
  for (const auto& [tag, text] : kStudyTags) {
    if (tag.id == kFrameOfReferenceUid.id && !with_frame_of_reference) continue;
    if (tag.id == kCharacterSet.id && study.character_set.empty()) continue;
    attributes.emplace_back(tag, mended(tag, study.*text, study.character_set == "ISO_IR 192"));
  }
  if (!study.protocol_name.empty())
    attributes.emplace_back(kProtocolName,
                            mended(kProtocolName, study.protocol_name, study.character_set == "ISO_IR 192"));
  return attributes;
}

}  // namespace tactus::io::dicom
