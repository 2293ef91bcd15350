// Sums of many terms within a team.
#pragma once

#include "kernels/analysis/team_map.hpp"
#include "kernels/sums.hpp"

namespace tactus::flow {

/// A team's shared memory for sums of thousands of terms, which `team.sum` would leave to one warp.
template <int Count>
struct TeamTotal {
  static constexpr int kParts = 128;

  Sums<Count> parts[kParts];

  /// Returns Σ term(i).
  template <class Team, class Term>
  TACTUS_PORTABLE Sums<Count> of(const Team& team, int count, const Term& term) {
    team.each(kParts, [&](int part) {
      Sums<Count> sums{};
      for (int i = part; i < count; i += kParts) sums += term(i);
      parts[part] = sums;
    });
    return team.sum(kParts, [&](int part) { return parts[part]; });
  }
};

}  // namespace tactus::flow
