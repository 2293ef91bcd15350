#include "protocols/stages/mri/spiral/field_trials.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "io/fail.hpp"
#include "io/ingest/kspace_rows.hpp"
#include "protocols/pipeline/input_buffer.hpp"
#include "protocols/stages/mri/spiral/given_field.hpp"
#include "protocols/stages/mri/spiral/measured_field.hpp"
#include "recon/mri/spiral/focus.hpp"

namespace tactus::protocols {
namespace {

const ProtocolStage* stage_of_kind(const Protocol& protocol, const std::string& kind) {
  const auto found = std::ranges::find(protocol.stages, kind, [](const auto& one) { return one.kind.name; });
  return found == protocol.stages.end() ? nullptr : &*found;
}

/// Solves frames by the protocol's own stages, as far as one that gives a complex image. Each starts cold.
class Trials {
 public:
  Trials(DeviceGroup& group, const Protocol& protocol, const ProtocolStage& last, const SeriesStart& start)
      : group_(group), protocol_(protocol), start_(start) {
    protocol_.stages.erase(protocol_.stages.begin() + (&last - protocol.stages.data()) + 1,
                           protocol_.stages.end());
    protocol_.outputs.clear();
    if (protocol_.lookahead_frames() > 0) protocol_.set("lookahead_frames", "0");
  }

  mri::FocusTrial solve(const io::KspaceFrame& readouts) const {
    Stream& stream = group_.stream(0);
    const io::Frame frame = readouts;
    const auto input = create_kspace_input(stream, readouts, nullptr);
    StageFailure failure;
    const StageChain chain(group_, 0, protocol_, {start_.scan, frame, start_.calibration, start_.hosts},
                           input->ports(), failure);
    for (const auto& built : chain.stages) built.stage->prepare(frame);
    std::vector<std::byte> packed(input->memory().size());
    EarlyUpload none;
    input->pack(frame, none, packed.data());
    stream.copy(input->memory().data(), packed.data(), packed.size());
    group_.barrier();
    for (const StageStep& step : chain.steps) step.enqueue();
    group_.synchronize();
    failure.check();
    const auto image = std::get<ComplexImage>(chain.stages.back().stage->output()).pixels;
    return {download(stream, image.data, image.matrix.area()), image.matrix};
  }

 private:
  DeviceGroup& group_;
  Protocol protocol_;
  const SeriesStart& start_;
};

/// The zeros are the tissue's own field if that reading gives the sharper image.
void settle_zeros(const Trials& trials, const io::KspaceFrame& frame, GivenField& given) {
  const mri::FocusTrial masked = trials.solve(frame);
  given.settle_zeros(false);
  if (!trials.solve(frame).is_clearly_sharper_than(masked)) given.settle_zeros(true);
}

void shift_map_near(double mean_hz, MeasuredField& measured) {
  measured.field.expect_mean(-mean_hz * measured.spacing_s);
  measured.measure_span();
}

/// Two echoes leave a multiple of 1 / spacing open in the whole map. A wrong one blurs the image evenly.
double sharpest_mean_hz(const Trials& trials, const io::KspaceFrame& echo, MeasuredField& measured) {
  constexpr int kMostTurns = 8;
  constexpr double kMostHz = 1000;
  const double first_hz = measured.mean_hz;
  const double turn_hz = 1 / std::abs(measured.spacing_s);
  const auto mean_hz = [&](int turns) { return first_hz + turns * turn_hz; };
  std::map<int, mri::FocusTrial> solved;
  int best = 0;
  for (int reach = 0; reach <= std::min<double>(kMostTurns, std::ceil(kMostHz / turn_hz)); ++reach) {
    for (const int turns : {-reach, reach}) {
      if (solved.contains(turns)) continue;
      shift_map_near(mean_hz(turns), measured);
      if (solved.emplace(turns, trials.solve(echo)).first->second.is_clearly_sharper_than(solved.at(best)))
        best = turns;
    }
    if (std::abs(best) < reach && solved.at(best).is_sharp()) break;
  }
  for (const auto& [other, trial] : solved) {
    if (solved.at(best).is_clearly_sharper_than(trial) || solved.at(best).resembles(trial)) continue;
    io::fail(
        "the echoes of slice {} allow a mean field of {:.0f} or {:.0f} Hz, and its first image does not tell "
        "which; set field_mean_hz, or give a file as the field_map",
        echo.label.series.slice, mean_hz(best), mean_hz(other));
  }
  return mean_hz(best);
}

void measure_first_map(const Trials& trials, const std::vector<io::KspaceFrame>& echoes,
                       std::optional<double> stated_mean_hz, MeasuredField& measured) {
  const auto renew_map = [&] {
    measured.field.forget_echoes();
    for (const io::KspaceFrame& echo : echoes) trials.solve(echo);
    measured.measure_span();
  };
  measured.progress = MeasuredField::Progress::kInTrials;
  measured.lowest_hz = measured.mean_hz = measured.highest_hz = stated_mean_hz.value_or(0);
  measured.field.expect_mean(-measured.mean_hz * measured.spacing_s);
  renew_map();
  shift_map_near(stated_mean_hz ? measured.mean_hz : sharpest_mean_hz(trials, echoes.front(), measured),
                 measured);
  // The first map came from blurred images.
  renew_map();
  measured.progress = MeasuredField::Progress::kMeasured;
}

}  // namespace

void settle_field_map(DeviceGroup& group, const Protocol& protocol, const SeriesStart& start) {
  const ProtocolStage* stage = stage_of_kind(protocol, "off-resonance");
  // The stage itself refuses the other scans.
  if (stage == nullptr || start.scan.cartesian || !start.scan.simultaneous_slices_mm.empty()) return;
  const Settings& settings = stage->settings;
  const auto& frame = std::get<io::KspaceFrame>(start.first_frame);
  if (settings.file("field_map")) {
    const auto given = start.calibration.part<GivenField>(GivenField::kName, settings, start.scan,
                                                          frame.label, start.calibration);
    const ProtocolStage* end = protocol.stages.data() + protocol.stages.size();
    const ProtocolStage* solver =
        std::find_if(stage, end, [](const auto& one) { return one.kind.output == PortType::kComplexImage; });
    if (given->has_unclear_zeros() && solver != end && io::has_signal(frame.kspace))
      settle_zeros({group, protocol, *solver, start}, frame, *given);
    return;
  }
  if (settings.text("field_map") != "echoes") return;
  if (stage_of_kind(protocol, "velocity") != nullptr)
    throw Error("field_map=echoes needs two echoes, and flow takes only one; give a file as the field_map");
  const ProtocolStage* last = stage_of_kind(protocol, "echo-field");
  if (last == nullptr || !frame.first_echoes) return;
  const auto measured =
      start.calibration.part<MeasuredField>(MeasuredField::kName, group.stream(0), settings, start.scan);
  if (measured->progress != MeasuredField::Progress::kMeasured) {
    measure_first_map({group, protocol, *last, start}, *frame.first_echoes, settings.number("field_mean_hz"),
                      *measured);
  }
}

}  // namespace tactus::protocols
