#include "io/dicom/data_set.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "io/text.hpp"

namespace tactus::io::dicom {
namespace {

template <class Value>
std::vector<Value> binary_values(const DataSet& attributes, Tag tag) {
  const auto found = attributes.elements.find(tag.id);
  if (found == attributes.elements.end()) return {};
  std::vector<Value> values(found->second.value.size() / sizeof(Value));
  found->second.value.copy(reinterpret_cast<char*>(values.data()), sizeof(Value) * values.size());
  return values;
}

const DataSet* find_in_groups(std::span<const DataSet> groups, std::size_t index, Tag tag) {
  if (index >= groups.size()) return nullptr;
  if (groups[index].elements.contains(tag.id)) return &groups[index];
  for (const Tag macro :
       {kFramePixelProperties, kPixelMeasures, kPixelValueTransformation, kPlanePosition, kPlaneOrientation,
        kPositionerPosition, kXrayGeometry, kPatientOrientationInFrame, kTablePosition, kIsocentreReference,
        kFrameContent, kMrEcho, kMrImageFrameType, kCardiacSynchronization}) {
    for (const DataSet& item : groups[index].items(macro)) {
      if (item.elements.contains(tag.id)) return &item;
    }
  }
  return nullptr;
}

}  // namespace

std::string_view DataSet::text(Tag tag) const {
  const auto found = elements.find(tag.id);
  return found != elements.end() ? trimmed(found->second.value) : "";
}

std::vector<double> DataSet::numbers(Tag tag) const {
  std::vector<double> values;
  if (tag.vr == "US" || tag.vr == "SS") {
    for (const std::uint16_t word : words(tag))
      values.push_back(tag.vr == "SS" ? static_cast<std::int16_t>(word) : word);
    return values;
  }
  if (tag.vr == "FL" || tag.vr == "FD") {
    if (tag.vr == "FD") values = binary_values<double>(*this, tag);
    if (tag.vr == "FL") std::ranges::copy(binary_values<float>(*this, tag), std::back_inserter(values));
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) values.clear();
    return values;
  }
  for (const std::string_view piece : split(text(tag), "\\")) {
    const std::optional<double> value = parse_number(piece);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

std::optional<double> DataSet::number(Tag tag) const {
  const std::vector<double> values = numbers(tag);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::vector<std::uint16_t> DataSet::words(Tag tag) const { return binary_values<std::uint16_t>(*this, tag); }

std::span<const DataSet> DataSet::items(Tag tag) const {
  const auto found = elements.find(tag.id);
  return found != elements.end() ? found->second.items : std::span<const DataSet>();
}

const DataSet& holder_of(const DataSet& attributes, Tag tag, std::size_t frame) {
  if (const DataSet* own = find_in_groups(attributes.items(kPerFrameGroups), frame, tag)) return *own;
  const DataSet* shared = find_in_groups(attributes.items(kSharedGroups), 0, tag);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every result lies within `attributes`
  return shared != nullptr ? *shared : attributes;
}

}  // namespace tactus::io::dicom
