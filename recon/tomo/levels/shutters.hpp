// The part of the detector that no shutter or collimator covers, from a sample of the views. On the host.
#pragma once

#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

/// Returns for each row the columns between what covers its ends in all views.
std::vector<Range> find_lit_columns(const Problem& problem, const RowViews& views, Method method);

/// Returns the columns well clear of all edges: also of blades above and below, and of a round field's top.
std::vector<Range> find_clear_columns(const Problem& problem, const RowViews& views);

}  // namespace tactus::tomo
