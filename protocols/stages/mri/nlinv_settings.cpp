#include "protocols/stages/mri/nlinv_settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "recon/mri/image_queue.hpp"

namespace tactus::protocols {

std::vector<Setting> nlinv_settings() {
  const mri::NlinvOptions defaults;
  const auto live = [](const char* name, auto value, const Numbers& numbers, const char* meaning) {
    return Setting::number(name, fmt::format("{}", value), numbers, meaning).live();
  };
  return {
      live("newton_steps", defaults.newton_steps, Numbers::integers(1, 20),
           "Each frame takes this many Newton steps. The motion and the weights are renewed between them."),
      live("cg_iterations", defaults.cg_iterations, Numbers::integers(1, 100),
           "Each Newton step takes this many conjugate-gradient iterations."),
      live("alpha", defaults.alpha, {1e-6, 1},
           "This weighs the regularization. More gives less noise, but more blur and lag."),
      live("damping", defaults.damping, {0, 1},
           "Each frame is pulled towards this share of what the earlier ones predict. Less gives less lag, "
           "but more noise."),
      live("cold_newton_steps", defaults.cold_newton_steps, Numbers::integers(2, 20),
           "A cold start, which has no earlier frame to begin from, takes this many further Newton steps."),
      live("cold_cg_iterations", defaults.cold_cg_iterations, Numbers::integers(1, 100),
           "Each further step of a cold start takes this many conjugate-gradient iterations."),
      live("restart_misfit", defaults.restart_misfit, {0, 1000},
           "The solver starts cold if the last image misses the new data by this share, and by twice the "
           "usual share. At 1000 it never does."),
      live("edge_smoothing", defaults.edge_smoothing, {0, 1000},
           "This weighs edge-preserving smoothing, relative to alpha. It is off at 0."),
      live("edge_height", defaults.edge_height, {0.01, 100},
           "The smoothing keeps steps that exceed this many times the typical step of the noise."),
      Setting::number(
          "window_frames", "1", Numbers::integers(1, mri::ImageQueue::kMostLookaheadFrames + 1).in("frames"),
          "This many of the latest frames are solved together, and at least one more than lookahead_frames."),
      Setting::number("lookahead_frames", "0",
                      Numbers::integers(0, mri::ImageQueue::kMostLookaheadFrames).in("frames"),
                      "An image may use this many later frames of its series, and comes out that much later. "
                      "The last images come out at the scan's end."),
      Setting::number("solver_fov", "auto", Numbers{1, 2}.in("fields of view"),
                      "The solver expects signal in an area this wide. With auto, it goes by how far the "
                      "spokes show the body."),
      Setting::choice("partial_fourier", {"auto", "complete", "zero-fill"},
                      "The side of Cartesian k-space that was not measured is estimated, or left at zero. "
                      "With auto, it is estimated unless the scan has several sets.")};
}

int lookahead_frames_of(const Settings& settings) { return *settings.number("lookahead_frames"); }

int window_frames_of(const Settings& settings) {
  return std::max(static_cast<int>(*settings.number("window_frames")), lookahead_frames_of(settings) + 1);
}

mri::NlinvOptions nlinv_options(const Settings& settings, bool is_interleaved) {
  mri::NlinvOptions options;
  const auto read = [&](const char* name, auto& field) { field = *settings.number(name); };
  read("newton_steps", options.newton_steps);
  read("cg_iterations", options.cg_iterations);
  read("alpha", options.alpha);
  read("damping", options.damping);
  options.starts_from_reference = is_interleaved;
  read("cold_newton_steps", options.cold_newton_steps);
  read("cold_cg_iterations", options.cold_cg_iterations);
  read("restart_misfit", options.restart_misfit);
  read("edge_smoothing", options.edge_smoothing);
  read("edge_height", options.edge_height);
  return options;
}

}  // namespace tactus::protocols
