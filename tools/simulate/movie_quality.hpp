// How faithfully a movie shows what moves. Tested by tests/tools/simulate/movie_quality_test.cpp.
#pragma once

#include <span>
#include <vector>

namespace tactus::tools {

/// The moving pixels are the 7% whose truth varies most. If it is still, all but `error` are NaN.
struct MovieQuality {
  double error;         ///< Relative L2 error, after one scale factor has been fitted to the whole movie.
  double moving_error;  ///< The same over the moving pixels, with the same factor.
  double lag_frames;    ///< It holds while the lag is short against the motion's period.
  double motion_share;  ///< How much of the moving pixels' swing is left; 1 is all of it.
};

/// Takes at least three magnitude images [frame][y][x]. Leave out those in which the method still settles.
MovieQuality judge_movie(std::span<const std::vector<float>> images,
                         std::span<const std::vector<float>> truth, int width);

}  // namespace tactus::tools
