#include "recon/mri/thermometry/thermometer.hpp"

#include "kernels/analysis/team_map.hpp"
#include "kernels/map.hpp"

namespace tactus::thermometry {

Thermometer::Thermometer(Stream& stream, Extent matrix, int coils, const ThermometerOptions& options)
    : stream_(stream),
      options_(options),
      grid_(CellGrid::over(matrix)),
      state_(stream, 1),
      baseline_(stream, std::size_t{1} * coils * matrix.area()),
      phases_rad_(stream, matrix.area()),
      histories_(stream, matrix.area()),
      comparisons_(stream, matrix.area()),
      cells_(stream, grid_.count.area()),
      drift_fits_(stream, FitDrift::kStarts),
      drift_step_(stream, 1),
      rad_in_time_(stream, matrix.area()),
      turns_(stream, std::size_t{CountCliffs::kWalks} * matrix.area()),
      kelvin_(stream, matrix.area()),
      uncertainty_kelvin_(stream, matrix.area()),
      dose_minutes_(stream, matrix.area()),
      extremes_(stream, 2 * matrix.height),
      hottest_place_(stream, 1) {
  start_over();
}

void Thermometer::start_over() {
  stream_.fill(state_.data(), 0, state_.bytes());
  stream_.fill(baseline_.data(), 0, baseline_.bytes());
  stream_.fill(phases_rad_.data(), 0, phases_rad_.bytes());
  stream_.fill(histories_.data(), 0, histories_.bytes());
  stream_.fill(cells_.data(), 0, cells_.bytes());
  for (float* image : {kelvin_.data(), uncertainty_kelvin_.data(), dose_minutes_.data()})
    stream_.fill(image, kNanByte, kelvin_.bytes());
}

void Thermometer::run(const CoilFrame& frame, const FrameTime* time) {
  const Extent matrix = grid_.matrix;
  const float heating_sign = rad_per_kelvin() > 0 ? 1 : -1;
  SeriesState* state = state_.data();
  reduce(stream_, matrix.area(), MeasureLevel{frame, baseline_.data(), state});
  map(stream_, matrix,
      CompareWithBaseline{frame, baseline_.data(), state, phases_rad_.data(), kelvin_.data(),
                          rad_per_kelvin(), options_.least_signal, comparisons_.data()});
  team_map(stream_, grid_.count.area(),
           SumCells{grid_, comparisons_.data(), state, options_.heated_region, cells_.data()});
  team_map(stream_, FitDrift::kStarts, FitDrift{grid_, cells_.data(), heating_sign, drift_fits_.data()});
  team_map(stream_, 1,
           ChooseDrift{grid_, &time->is_measured, drift_fits_.data(), heating_sign, options_.baseline_frames,
                       cells_.data(), state, drift_step_.data()});
  team_map(stream_, 1,
           JudgeDrift{grid_, cells_.data(), &time->seconds, heating_sign, options_.baseline_frames,
                      options_.heated_region.radius > 0, state});
  reduce(stream_, matrix.area(),
         MeasurePhaseNoise{grid_, comparisons_.data(), cells_.data(), drift_step_.data(), state});
  map(stream_, matrix,
      UnwrapInTime{matrix, comparisons_.data(), drift_step_.data(), state, options_.least_signal,
                   rad_in_time_.data()});
  map(stream_, {matrix.area(), CountCliffs::kWalks},
      CountCliffs{grid_, cells_.data(), rad_in_time_.data(), turns_.data()});
  map(stream_, matrix,
      TakeTemperature{matrix, comparisons_.data(), rad_in_time_.data(), turns_.data(), state, time,
                      rad_per_kelvin(), options_.body_celsius, options_.baseline_frames, phases_rad_.data(),
                      histories_.data(), images()});
  map(stream_, {matrix.area(), frame.coils},
      ExtendBaseline{frame, grid_, cells_.data(), state, options_.baseline_frames, comparisons_.data(),
                     images(), baseline_.data()});
  team_map(stream_, 2 * matrix.height, FindRowExtremes{matrix, images(), extremes_.data()});
  team_map(stream_, 1,
           ReportHottestPlace{matrix, images(), extremes_.data(), time, options_.body_celsius,
                              options_.echo_time_s, state, hottest_place_.data()});
}

void set_frame_time(Stream& stream, FrameTime time, FrameTime* on_device) {
  map(stream, 1, SetFrameTime{time, on_device});
}

}  // namespace tactus::thermometry
