// What the numbers in the names of a run's files say about its order, and whether it is one and whole.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace tactus::io {

/// Names without their extensions, alike but for their numbers.
using Stems = std::vector<std::string>;

/// Whether the names end in a hexadecimal counter without gaps, as in 08, 09, 0a. Their spelling then orders
/// them.
bool count_in_hexadecimal(Stems stems);

/// Returns the names' indices in natural order, but by value where they have minus signs or decimals.
std::vector<std::size_t> order_by_numbers(const Stems& stems);

/// Finds the first of the ordered names with which a counter begins again, as in run1_001, run1_002,
/// run2_001. Decimals and times of day do not count.
std::optional<std::size_t> find_restart(const Stems& stems);

/// Finds the first of the ordered names that follows a gap in their numbers.
std::optional<std::size_t> find_gap(const Stems& stems);

}  // namespace tactus::io
