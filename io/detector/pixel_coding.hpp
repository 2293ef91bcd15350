// From the values in a file to counts that rise in proportion to the dose.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "io/frame_source.hpp"

namespace tactus::io {

/// What a file says its values mean.
struct PixelCoding {
  float highest = 0;  ///< the highest value that can be stored, or 0 if there is none
  float lowest = 0;   ///< below 0 where an intercept makes counts of negative values
  bool falls_with_dose = false;
  bool logarithmic = false;
  std::vector<std::uint16_t> to_linear = {};  ///< a table for logarithmic values, from `first_in_table` on
  int first_in_table = 0;
  float slope = 1;  ///< The slope applies to linear values.
  float intercept = 0;
  std::optional<std::array<float, 2>> padding = {};  ///< the range of the values that fill unexposed areas
  bool is_attenuation = false;                       ///< whether the rescaled values are line integrals

  bool rescales() const { return slope != 1 || intercept != 0; }
  bool operator==(const PixelCoding&) const = default;
};

/// Combines the `stated` coding with the user's options. `marked` is what the source says its values are.
/// `is_linearized` says whether its writer has applied the user's setting already.
PixelCoding choose_coding(PixelCoding stated, PixelValues marked, bool is_linearized, bool has_floats,
                          const SourceOptions& options);

/// Makes `detector` describe the counts that `chosen` gives, in place of the stored values.
void describe_counts(const PixelCoding& chosen, const SourceOptions& options, DetectorDescription& detector);

/// Applies one coding to whole frames.
class CountDecoder {
 public:
  /// `coding.highest` must be known if the values are logarithmic or fall with the dose.
  CountDecoder(PixelCoding coding, float log_decades);

  /// Returns the count of a saturated pixel, given its stored value or 0 for unknown.
  float full_scale(float stored) const;
  /// Returns the counts at a window's ends in rising order, given their stored values. Zeros stand for no
  /// window.
  std::array<float, 2> window(std::array<float, 2> stored) const;

  bool changes_values() const;
  void decode_in_place(std::vector<std::uint16_t>& values);
  /// Counts that are not finite become 0, and the result is then false.
  bool decode(const Counts& values, std::vector<float>& counts);

 private:
  float count(float value) const;
  float exposed_count(float value) const;
  const std::vector<float>& count_by_value();

  PixelCoding coding_;
  float log_decades_;
  std::vector<float> count_by_value_;  // This table of all 16-bit values is filled when it is first needed.
};

}  // namespace tactus::io
