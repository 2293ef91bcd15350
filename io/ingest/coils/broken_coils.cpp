#include "io/ingest/coils/broken_coils.hpp"

#include <algorithm>
#include <cmath>

#include "io/ingest/encoding.hpp"

namespace tactus::io {
namespace {

bool has_number(const Kspace& frame, int coil) {
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const Complex value = frame.value(readout, coil, sample);
      if (std::isfinite(value.re) && std::isfinite(value.im) &&
          !std::isnan(frame.position(readout, sample).x))
        return true;
    }
  }
  return false;
}

/// Returns each coil's mean power in a ring of k-space, or zeros if the ring has too few samples to tell.
std::vector<double> mean_powers(const Kspace& frame, float inner, float outer) {
  constexpr int kLeastSamples = 16;
  std::vector<double> powers(frame.coils);
  int samples = 0;
  for (int readout = 0; readout < frame.readouts(); ++readout) {
    for (int sample = 0; sample < frame.samples_per_readout; ++sample) {
      const KPoint k = frame.position(readout, sample);
      if (const float square = k.x * k.x + k.y * k.y; !(square >= inner * inner && square < outer * outer))
        continue;
      ++samples;
      for (int coil = 0; coil < frame.coils; ++coil) {
        if (const float power = norm(frame.value(readout, coil, sample)); std::isfinite(power))
          powers[coil] += power;
      }
    }
  }
  for (double& power : powers) power = samples < kLeastSamples ? 0 : power / samples;
  return powers;
}

}  // namespace

std::vector<int> silence_broken_coils(Kspace& frame, Notes& notes) {
  std::vector<int> broken;
  for (int coil = 0; coil < frame.coils; ++coil) {
    if (has_number(frame, coil)) continue;
    broken.push_back(coil);
    notes.count("channels of a frame held nothing but NaN or infinity, and were left out");
    silence_coil(frame, coil);
  }
  return broken;
}

std::vector<int> find_noisy_coils(const Kspace& frame) {
  constexpr double kLoud = 25;       // times the usual power
  constexpr double kWithSignal = 2;  // times the power at the edge
  const float reach = trajectory_reach(frame.trajectory);
  const std::vector<double> centre = mean_powers(frame, 0, reach / 8);
  const std::vector<double> edge = mean_powers(frame, reach / 2, INFINITY);
  std::vector<double> ranked = edge;
  std::erase(ranked, 0);
  std::ranges::sort(ranked);
  std::vector<int> noisy;
  for (int coil = 0; coil < frame.coils && ranked.size() > 2; ++coil) {
    if (edge[coil] > kLoud * ranked[ranked.size() / 2] && centre[coil] > 0 &&
        centre[coil] < kWithSignal * edge[coil])
      noisy.push_back(coil);
  }
  return noisy;
}

void silence_coil(Kspace& frame, int coil) {
  for (int readout = 0; readout < frame.readouts(); ++readout)
    std::fill_n(&frame.data[(readout * frame.coils + coil) * frame.samples_per_readout],
                frame.samples_per_readout, Complex{});
}

}  // namespace tactus::io
