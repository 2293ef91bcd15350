#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "kernels/array_view.hpp"
#include "kernels/buffer.hpp"
#include "kernels/xray/display_kernels.hpp"

namespace tactus::xray {

struct WindowOptions {
  bool is_logarithmic = true;
  std::optional<std::pair<float, float>> fixed;  ///< the transmissions of black and white
  float clipped_share = 0.002F;                  ///< is cut off at either end of an automatic window
  float settling_frames = 16;
  float collimated_below = 0.06F;  ///< is a share of the frame's bright parts
  float equalization = 0;
  int samples_per_side = 128;
  FileGreys file{};
};

/// Keeps a display window, and perhaps an equalizer, up to date with an image.
class Windowing {
 public:
  Windowing(Stream& stream, ArrayView<const float> image, const FrameState* frame,
            const WindowOptions& options);

  /// Waits for the device if the window is a new one. Equalization must stay on, or off.
  void set_options(const WindowOptions& options);

  /// Whether there is anything to run.
  bool measures() const { return !options_.fixed || options_.equalization > 0; }
  void run() const;
  /// The indices of the pixels that `run` reads.
  std::vector<int> sampled_pixels() const;

  const DisplayWindow* window() const { return window_.data(); }
  /// kEqualizerKnots places, or null.
  const float* equalizer() const { return options_.equalization > 0 ? knots_.data() : nullptr; }

 private:
  void start_window();

  Stream& stream_;
  Plane image_;
  const FrameState* frame_;
  WindowOptions options_;
  SampleGrid samples_;
  Buffer<float> cell_levels_;
  Buffer<float> dark_level_;
  Buffer<std::uint64_t> open_cells_;
  Buffer<float> last_levels_;
  Buffer<Histogram> histogram_;
  Buffer<DisplayWindow> window_;
  Buffer<float> knots_;
};

/// kGreySteps greys for the places in a window: the gamma, then the table of greys from 0 to 1, which may be
/// empty and is interpolated, then the inversion.
std::vector<int> grey_curve(double gamma, const std::vector<double>& table, bool inverts);

}  // namespace tactus::xray
