#include "recon/mri/partial_fourier.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "kernels/map.hpp"

namespace tactus::mri {
namespace {

/// Clips one axis to the band, and makes it symmetric unless it is one-sided. True if it is.
bool settle_axis(float& lowest, float& highest, int pixels, float gap) {
  constexpr float kLeastCentre = 2;  // cycles per field of view on the short side
  const float edge = 0.5F * static_cast<float>(pixels);
  lowest = std::max(lowest, -edge);
  highest = std::min(highest, edge);
  const auto [shorter, longer] = std::minmax({-lowest, highest});
  if (shorter >= kLeastCentre && longer - shorter > std::max(1.5F * gap, longer / 8)) return true;
  lowest = -longer;
  highest = longer;
  return false;
}

MeasuredBand band_of(float lowest, float highest, float spacing) {
  constexpr float kRounding = 0.01F;
  return {static_cast<int>(std::ceil(lowest / spacing - kRounding)),
          static_cast<int>(std::floor(highest / spacing + kRounding))};
}

}  // namespace

bool KspaceSpan::covers(const KspaceSpan& other) const {
  const float gap = std::max(line_gap, other.line_gap);
  return other.lowest.x >= lowest.x - 1 && other.highest.x <= highest.x + 1 &&
         other.lowest.y >= lowest.y - gap && other.highest.y <= highest.y + gap;
}

std::optional<KspaceSpan> span_of(const Kspace& frame) {
  KspaceSpan span{{INFINITY, INFINITY}, {-INFINITY, -INFINITY}, 1};
  std::vector<float> lines;
  const auto exists = [](KPoint k) { return std::isfinite(k.x + k.y); };
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    const std::span<const KPoint> line(&frame.position(readout, 0), frame.samples_per_readout);
    const auto first = std::ranges::find_if(line, exists);
    if (first == line.end()) continue;
    const float last_x = std::find_if(line.rbegin(), line.rend(), exists)->x;
    span.lowest.x = std::min({span.lowest.x, first->x, last_x});
    span.highest.x = std::max({span.highest.x, first->x, last_x});
    lines.push_back(first->y);
  }
  if (lines.empty()) return std::nullopt;
  std::ranges::sort(lines);
  span.lowest.y = lines.front();
  span.highest.y = lines.back();
  for (std::size_t i = 1; i < lines.size(); ++i)
    span.line_gap = std::max(span.line_gap, lines[i] - lines[i - 1]);
  return span;
}

std::optional<KspaceSpan> one_sided_span(const Kspace& frame, Extent matrix) {
  std::optional<KspaceSpan> span = span_of(frame);
  if (!span) return std::nullopt;
  const bool along_x = settle_axis(span->lowest.x, span->highest.x, matrix.width, 1);
  const bool along_y = settle_axis(span->lowest.y, span->highest.y, matrix.height, span->line_gap);
  return along_x || along_y ? span : std::nullopt;
}

PartialFourier::PartialFourier(Stream& stream, const KspaceSpan& span, Extent grid, KPoint spacing,
                               int images)
    : stream_(stream),
      measured_{grid, band_of(span.lowest.x, span.highest.x, spacing.x),
                band_of(span.lowest.y, span.highest.y, spacing.y)},
      images_(images),
      cells_{grid.width, grid.height * images},
      estimate_(stream, cells_.area()),
      smooth_(stream, cells_.area()),
      fft_(stream.plan_fft(grid.width, grid.height, images)) {}

void PartialFourier::complete_spectra(ArrayView<Complex> spectra, float scale) {
  Complex* given = spectra.checked("a stack of spectra", measured_.grid, images_);
  Complex* estimate = estimate_.data();
  const auto estimate_missing_side = [&](float gain) {
    fft_->transform(estimate, FftSign::kInverse);
    map(stream_, cells_.area(),
        ProjectOnPhase{smooth_.data(), gain / static_cast<float>(measured_.grid.area()), estimate});
    fft_->transform(estimate, FftSign::kForward);
  };
  map(stream_, cells_, SplitSpectrum{measured_, given, estimate, smooth_.data()});
  fft_->transform(smooth_.data(), FftSign::kInverse);
  // A projection of zero-filled data restores half of what is missing. Doubling that saves further passes.
  estimate_missing_side(2);
  map(stream_, cells_, MergeSpectra{measured_, given, estimate, 1, estimate});
  estimate_missing_side(1);
  map(stream_, cells_, MergeSpectra{measured_, given, estimate, scale, given});
}

void PartialFourier::complete_images(ArrayView<const Complex> images, ArrayView<Complex> completed) {
  stream_.copy(completed.checked("a stack of completed images", measured_.grid, images_),
               images.checked("a stack of images", measured_.grid, images_), images.bytes());
  fft_->transform(completed.data, FftSign::kForward);
  complete_spectra(completed, 1 / static_cast<float>(measured_.grid.area()));
  fft_->transform(completed.data, FftSign::kInverse);
}

}  // namespace tactus::mri
