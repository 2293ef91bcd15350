// tactus phantom: raw data of a simulated beating heart, C-arm run or head.
#include <algorithm>
#include <climits>
#include <cmath>

#include "io/detector_writer.hpp"
#include "io/fail.hpp"
#include "io/image_sink.hpp"
#include "io/raw_writer.hpp"
#include "protocols/model/settings.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/volume_names.hpp"
#include "tools/simulate/simulated_carm.hpp"
#include "tools/simulate/simulated_head.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kNoiseReadouts = 16;
constexpr int kDefaultFrames = 50;
constexpr int kMostPhantomFrames = 1'000'000;
constexpr int kHeadSide = 128;

mri::HeartEvents heart_events(const Arguments& arguments) {
  mri::HeartEvents events{.catheter = arguments.has("catheter")};
  if (arguments.has("ectopic"))
    events.ectopic_beat = arguments.whole_number("ectopic", 1, 1, kMostPhantomFrames);
  if (arguments.has("bolus")) events.bolus_frame = arguments.whole_number("bolus", 0, 0, kMostPhantomFrames);
  if (arguments.has("lesion")) {
    const std::vector<double> frames = protocols::parse_numbers(arguments.text("lesion"));
    const auto is_frame = [](double n) { return n >= 0 && n <= kMostPhantomFrames && n == std::floor(n); };
    if (frames.size() != 2 || !std::ranges::all_of(frames, is_frame) || frames[0] >= frames[1])
      throw UsageError("--lesion takes the frames in which it appears and vanishes, such as 20,40");
    events.lesion_frames = {static_cast<int>(frames[0]), static_cast<int>(frames[1])};
  }
  return events;
}

mri::PhantomOptions phantom_options(const Arguments& arguments) {
  mri::PhantomOptions options;
  options.matrix = arguments.whole_number("matrix", options.matrix, 16, 1024);
  options.coils = arguments.whole_number("coils", options.coils, 1, 128);
  options.spokes = arguments.whole_number("spokes", options.spokes, 1, 2048);
  options.turns = arguments.whole_number("turns", options.turns, 0, 100);
  if (arguments.has("noise") && arguments.has("rms-noise"))
    throw UsageError("--noise and --rms-noise both set the noise; give one of them");
  if (arguments.has("noise")) options.noise = arguments.number("noise", 0, 0, 1);
  if (arguments.has("rms-noise")) options.rms_noise = arguments.number("rms-noise", 0, 0, 1);
  options.plain = arguments.has("plain");
  if (options.plain && arguments.has("subject"))
    throw UsageError("--plain leaves nothing that --subject could change; give one of them");
  options.subject = arguments.whole_number("subject", 0, 0, INT_MAX);
  options.events = heart_events(arguments);
  options.seed = arguments.whole_number("seed", 0, 0, INT_MAX);
  const std::vector<double> delay = protocols::parse_numbers(arguments.text("delay", "0,0,0"));
  if (delay.size() != 3) throw UsageError("--delay takes three numbers, such as 0.8,-0.4,0.2");
  options.delay = {static_cast<float>(delay[0]), static_cast<float>(delay[1]), static_cast<float>(delay[2])};
  return options;
}

xray::CarmOptions carm_options(const Arguments& arguments) {
  xray::CarmOptions options;
  const int side = arguments.whole_number("matrix", options.matrix.width, 32, 4096);
  options.matrix = {side, side};
  options.photons = arguments.number("photons", options.photons, 10, 1e9);
  options.defect_share = arguments.number("defects", options.defect_share, 0, 0.1);
  options.motion_px = arguments.number("motion", options.motion_px, 0, 100);
  options.lag_share = arguments.number("lag", options.lag_share, 0, 0.4);
  options.warming_k = arguments.number("warming", options.warming_k, -1, 1);
  options.seed = arguments.whole_number("seed", 0, 0, INT_MAX);
  return options;
}

/// Calls write(index, truth) for each frame, and returns their number. `truth` is null without --truth.
int write_frames(const Arguments& arguments, const io::ScanDescription& scan,
                 const InterruptGuard& interrupts, OutputSet& outputs,
                 const std::function<void(int, io::ImageSink*)>& write) {
  const int frames = arguments.whole_number("frames", kDefaultFrames, 1, kMostPhantomFrames);
  const auto truth =
      arguments.has("truth") ? io::create_image_sink(outputs.stage(arguments.text("truth")), scan) : nullptr;
  ProgressBar bar("simulating");
  for (int index = 0; index < frames; ++index) {
    interrupts.check();
    write(index, truth.get());
    bar.update((index + 1.0) / frames, index + 1);
  }
  if (truth) truth->finish();
  return frames;
}

std::string simulate_heart(const Arguments& arguments, const InterruptGuard& interrupts, OutputSet& outputs) {
  const mri::PhantomOptions options = phantom_options(arguments);
  const mri::HeartPhantom phantom(options);
  const io::ScanDescription scan = describe_phantom(options);
  const auto writer = io::create_raw_writer(outputs.stage(arguments.text("output")), scan, options.coils);
  if (phantom.has_noise()) writer->write_noise(phantom.noise_scan(kNoiseReadouts));
  const int frames = write_frames(arguments, scan, interrupts, outputs, [&](int index, io::ImageSink* truth) {
    const io::KspaceFrame frame = phantom_frame(phantom, index);
    writer->write(frame);
    if (truth)
      truth->write({frame.label, options.matrix, options.matrix, io::ImageKind::kMagnitude,
                    phantom.true_image(index)});
  });
  writer->finish();
  if (arguments.has("truth-table"))
    outputs.write(arguments.text("truth-table"), phantom_truth_table(phantom, options.matrix, frames));
  return fmt::format("{} frames of {} spokes and {} coils", frames, options.spokes, options.coils);
}

std::string simulate_carm(const Arguments& arguments, const InterruptGuard& interrupts, OutputSet& outputs) {
  SimulatedCarm carm(carm_options(arguments));
  const io::ScanDescription scan = carm.description();
  const auto writer = io::create_detector_writer(outputs.stage(arguments.text("output")), scan);
  for (int index = 0; index < carm.calibration_frames(); ++index) writer->write(carm.next());
  const int frames = write_frames(arguments, scan, interrupts, outputs, [&](int index, io::ImageSink* truth) {
    const io::DetectorFrame frame = carm.next();
    writer->write(frame);
    if (truth)
      truth->write({frame.label, scan.matrix_x, scan.matrix_y, io::ImageKind::kTransmission,
                    carm.phantom().truth(index)});
  });
  writer->finish();
  return fmt::format("darks, flats and {} frames of {} x {}", frames, scan.matrix_x, scan.matrix_y);
}

void refuse_options(const Arguments& arguments, std::initializer_list<const char*> names, const char* owner) {
  for (const char* name : names) {
    if (arguments.has(name)) io::fail<UsageError>("--{} belongs to `tactus phantom {}`", name, owner);
  }
}

int simulate(const Arguments& arguments) {
  if (arguments.operands.size() > 1 || !arguments.has("output")) {
    throw UsageError(
        "phantom takes no input and needs an output; write tactus phantom heart|c-arm|head -o FILE.h5");
  }
  const std::string kind = arguments.operands.empty() ? "heart" : arguments.operands[0];
  if (kind != "heart" && kind != "c-arm" && kind != "head")
    throw UsageError(protocols::unknown_name_message("phantom", kind, {"heart", "c-arm", "head"}));
  if (kind != "c-arm") refuse_options(arguments, {"photons", "defects", "motion", "lag", "warming"}, "c-arm");
  if (kind != "heart") {
    refuse_options(arguments,
                   {"coils", "spokes", "turns", "noise", "rms-noise", "delay", "subject", "plain", "catheter",
                    "ectopic", "bolus", "lesion", "truth-table"},
                   "heart");
  }
  if (kind == "head") refuse_options(arguments, {"truth", "frames", "seed"}, "heart|c-arm");
  const std::filesystem::path raw = arguments.text("output");
  const std::string trajectory = raw.extension() == ".cfl" ? beside(raw, "_traj.cfl") : "";
  refuse_clashing_paths({}, {raw, trajectory, arguments.text("truth"), arguments.text("truth-table")});
  const InterruptGuard interrupts;
  OutputSet outputs(interrupts, {});
  const std::string written =
      kind == "heart" ? simulate_heart(arguments, interrupts, outputs)
      : kind == "c-arm"
          ? simulate_carm(arguments, interrupts, outputs)
          : write_simulated_head(raw, arguments.whole_number("matrix", kHeadSide, 32, 512), outputs);
  outputs.publish();
  fmt::print(stderr, "Wrote {} to {}\n", written, raw.string());
  return 0;
}

}  // namespace

Command phantom_command() {
  const mri::PhantomOptions heart;
  const xray::CarmOptions carm;
  const auto option = [](const char* name, const char* meaning, auto value) {
    return Option{name, "N", fmt::format("{} Default: {}.", meaning, value)};
  };
  return {
      "phantom",
      "[heart|c-arm|head] -o OUT [OPTION]...",
      "Simulate a radial scan of a beating heart, a C-arm run, or a head's CT and views to register.",
      {{"output,o", "OUT", "Raw data as NAME.h5, or for the heart as NAME.cfl with NAME_traj.cfl."},
       {"truth", "IMAGES", "Also write the true images, in any format that replay writes."},
       option("frames", "Frames, of which 25 make an average heart beat.", kDefaultFrames),
       option("matrix", "Pixels a side.",
              fmt::format("{} for the heart, {} for the C-arm, {} for the head", heart.matrix,
                          carm.matrix.width, kHeadSide)),
       option("seed", "Seed of the noise.", heart.seed),
       option("coils", "Heart: receive channels.", heart.coils),
       option("spokes", "Heart: spokes a frame.", heart.spokes),
       option("turns", "Heart: frames until the spokes repeat; 0 is the golden angle.", heart.turns),
       option("rms-noise", "Heart: noise, as a share of the samples' root mean square.",
              mri::kDefaultRmsNoise),
       {"noise", "N", "Heart: noise, as a share of the largest sample, in place of --rms-noise."},
       {"delay", "X,Y,XY", "Heart: gradient delays in samples. Default: none."},
       option("subject", "Heart: seed of the texture, the rhythm, the breathing and the phase.",
              heart.subject),
       {"plain", "",
        fmt::format("Heart: flat ellipses that beat evenly and do not breathe, by default with --noise {}.",
                    mri::kDefaultPlainNoise)},
       {"catheter", "", "Heart: a bright catheter tip wanders through the heart."},
       {"ectopic", "BEAT", "Heart: this beat, counted from 0, is early and weak."},
       {"bolus", "FRAME", "Heart: contrast agent arrives in this frame."},
       {"lesion", "FIRST,END", "Heart: a small lesion appears in one frame, and vanishes in the other."},
       {"truth-table", "FILE.csv", "Heart: also write each frame's cavity area, breath and events."},
       option("photons", "C-arm: photons for a pixel in the open beam.", carm.photons),
       option("defects", "C-arm: the share of dead and hot pixels.", carm.defect_share),
       option("motion", "C-arm: pixels by which breathing moves the anatomy.", carm.motion_px),
       option("lag", "C-arm: the share of a frame that comes late, with a time constant of 3 frames.",
              carm.lag_share),
       option("warming", "C-arm: kelvin by which the detector warms in a frame.", carm.warming_k)},
      simulate};
}

}  // namespace tactus::tools
