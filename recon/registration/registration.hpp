// Rigid registration of a CT to X-ray views. See docs/registration.md.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/registration/match_kernels.hpp"
#include "recon/registration/prepared_ct.hpp"
#include "recon/registration/views.hpp"

namespace tactus::registration {

/// A pose moves the CT's points into the coordinates of the views' geometry.
struct Problem {
  std::shared_ptr<const PreparedCt> ct;
  std::vector<View> views;  ///< all of one matrix
  Transform start = kIdentity;
};

enum class Reach {
  kLocal,   ///< only near the start, which rules out any pose far from it
  kGlobal,  ///< near the start, and everywhere
};

struct Options {
  Measure measure = Measure::kGradientCorrelation;
  double search_mm = 20;  ///< how far the first population spreads from the start, along and about each axis
  double search_degrees = 10;
  int candidates = 4;      ///< poses refined side by side at the coarsest level; a quarter go on to the next
  int finalists = 1;       ///< is the least number that go on
  int most_steps = 20;     ///< limits the search at each level
  int longest_side = 512;  ///< in pixels; larger views are binned
  std::optional<double> least_similarity = {};  ///< applies to each view
  bool keeps_drrs = false;
  Reach reach = Reach::kGlobal;
  bool needs_depth = true;  ///< or else a pose need only be right as the views see it
};

/// DRRs at the finest level, whose pixel (0, 0) covers the views' first `binning` × `binning`.
struct Drrs {
  int binning = 1;
  DrrStack before;
  DrrStack after;
};

struct Result {
  Transform pose = kIdentity;
  double similarity = 0;  ///< the mean over the views
  std::vector<double> view_similarities;
  bool converged = false;
  std::string reason;  ///< why not
  int rounds = 0;      ///< populations rated
  long drrs = 0;
  Drrs pictures;         ///< empty unless Options::keeps_drrs
  double agreement = 0;  ///< the least of any view; see EdgeFit
  double alignment = 0;  ///< likewise
  std::optional<double> rival =
      {};  ///< the next best pose's match as a share of this one's, after a global search
  /// How far off the pose may be where the views fix it least, which is along the beam if there is only one.
  /// It is known if the pose is right as the views see it.
  std::optional<double> depth_error_mm = {};
  Millimetres visible_centre = {};  ///< is the middle of what the views show of the CT
};

/// Takes a share from 0 to 1, after each round. It may throw to end the run.
using Progress = std::function<void(double)>;

/// Blocks until it is done, and gives way at the gate of `stream`. On one device, the result is the same bit
/// for bit however it was disturbed. Throws Error if sizes disagree, a view is blank, or no ray meets the CT
/// in any pose that is tried.
Result register_volume(Stream& stream, const Problem& problem, const Options& options = {},
                       const Progress& progress = {});

// These two need no device, and throw Error if sizes disagree.

/// The most that a stream of any device holds while it does nothing but this registration.
std::size_t device_bytes(const Problem& problem, const Options& options = {});
/// Estimates how many samples all rays will take, which is what the time depends on.
double estimate_ray_samples(const Problem& problem, const Options& options = {});

}  // namespace tactus::registration
