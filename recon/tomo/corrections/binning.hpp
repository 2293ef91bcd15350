#pragma once

#include <algorithm>

#include "recon/tomo/row_views.hpp"

namespace tactus::tomo {

/// Joins the pixels of a scan's rows into larger ones. Pixels that are left over at the ends are dropped.
struct Binning {
  /// The binned pixels are about `pixel_mm` wide and high at `point`.
  Binning(const RowViews& views, const Millimetres& point, double pixel_mm) : whole(views.layout.size) {
    const auto [width_mm, height_mm] = views.pixel_mm_at(views.count() / 2, point);
    bin = {static_cast<int>(std::clamp(std::round(pixel_mm / width_mm), 1.0, 1.0 * whole.width)),
           static_cast<int>(std::clamp(std::round(pixel_mm / height_mm), 1.0, 1.0 * whole.height))};
    size = {whole.width / bin.width, whole.height / bin.height};
  }

  ViewGeometry of(const ViewGeometry& view) const {
    const Millimetres dropped =
        view.u * (1.0 * (whole.width % bin.width)) + view.v * (1.0 * (whole.height % bin.height));
    return {view.source, view.detector - dropped * 0.5, view.u * (1.0 * bin.width),
            view.v * (1.0 * bin.height)};
  }

  Extent whole;
  Extent bin{};
  Extent size{};
};

}  // namespace tactus::tomo
