// tactus phantom: raw data of a simulated MRI scan, C-arm run or head.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "io/detector_writer.hpp"
#include "io/fail.hpp"
#include "io/formats/npy/format.hpp"
#include "io/image_sink.hpp"
#include "io/raw_writer.hpp"
#include "io/stream/message_sink.hpp"
#include "io/volume/volume_file.hpp"
#include "protocols/model/settings.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/commands/phantom_methods.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/outputs/volume_names.hpp"
#include "tools/simulate/moving_head.hpp"
#include "tools/simulate/simulated_carm.hpp"
#include "tools/simulate/simulated_head.hpp"
#include "tools/simulate/simulated_scan.hpp"

namespace tactus::tools {
namespace {

constexpr int kDefaultFrames = 50;
constexpr int kFewFrames = 10;  // for frames that take long to simulate
constexpr int kHeartSpokes = mri::PhantomOptions{}.spokes;
constexpr int kFewSpokes = 7;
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

mri::PhantomOptions phantom_options(const Arguments& arguments, int usual_spokes = kHeartSpokes) {
  mri::PhantomOptions options;
  options.matrix = arguments.whole_number("matrix", options.matrix, 16, 1024);
  options.coils = arguments.whole_number("coils", options.coils, 1, 128);
  options.spokes = arguments.whole_number("spokes", usual_spokes, 1, 2048);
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
                 const std::function<void(int, io::ImageSink*)>& write, int usual_frames = kDefaultFrames) {
  const int frames = arguments.whole_number("frames", usual_frames, 1, kMostPhantomFrames);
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
  if (phantom.has_noise()) writer->write_noise(phantom.noise_scan(kPhantomNoiseReadouts));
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

std::string simulate_scan(const ScanDesign& design, int usual_frames, const Arguments& arguments,
                          const InterruptGuard& interrupts, OutputSet& outputs) {
  const auto sink = io::create_message_sink(outputs.stage(arguments.text("output")));
  const SimulatedScanner scanner(design);
  std::string bytes;
  const auto send = [&] { sink->write(io::mrd::Message(std::exchange(bytes, {}))); };
  const auto send_all = [&](const std::vector<SimulatedReadout>& readouts) {
    for (const SimulatedReadout& readout : readouts) {
      io::mrd::append_acquisition(bytes, readout.view());
      send();
    }
  };
  io::mrd::append_text(bytes, io::mrd::MessageId::kHeader, io::mrd::format_scan_header(scanner.header()));
  send();
  send_all(scanner.noise_scan());
  const auto write = [&](int index, io::ImageSink* truth) {
    send_all(scanner.frame(index));
    if (truth == nullptr) return;
    for (const TrueImage& image : scanner.truth(index)) truth->write(scanner.view(image, index));
  };
  const int frames = write_frames(arguments, scanner.description(), interrupts, outputs, write, usual_frames);
  io::mrd::append_close(bytes);
  send();
  sink->finish();
  if (arguments.has("truth-table")) outputs.write(arguments.text("truth-table"), scanner.truth_table(frames));
  return fmt::format("{} frames of {} readouts and {} coils", frames, scanner.readouts_per_frame(),
                     design.body.coils);
}

template <auto kDesign, int kSpokes, int kFrames = kDefaultFrames>
std::string simulate_method(const Arguments& arguments, const InterruptGuard& interrupts,
                            OutputSet& outputs) {
  const ScanDesign design = kDesign(arguments, phantom_options(arguments, kSpokes));
  const bool is_cartesian = design.sampling.readouts == Readouts::kCartesian;
  return simulate_scan(design, is_cartesian ? kFewFrames : kFrames, arguments, interrupts, outputs);
}

std::filesystem::path field_map_path(const Arguments& arguments) {
  return beside(arguments.text("output"), "_field.npy");
}

std::string simulate_spiral(const Arguments& arguments, const InterruptGuard& interrupts,
                            OutputSet& outputs) {
  const std::string scan = simulate_method<spiral_design, kFewSpokes>(arguments, interrupts, outputs);
  const std::size_t matrix = phantom_options(arguments).matrix;
  outputs.write(field_map_path(arguments),
                io::format_npy(true_field_map(off_resonance_options(arguments), matrix), {matrix, matrix}));
  return fmt::format("the field map to {}, and {}", field_map_path(arguments).string(), scan);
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

std::string simulate_head(const Arguments& arguments, const InterruptGuard& /*interrupts*/,
                          OutputSet& outputs) {
  return write_simulated_head(arguments.text("output"), arguments.whole_number("matrix", kHeadSide, 32, 512),
                              outputs);
}

std::string simulate_moving_head(const Arguments& arguments, const InterruptGuard& interrupts,
                                 OutputSet& outputs) {
  MovingHeadOptions options;
  options.side = arguments.whole_number("matrix", options.side, 32, 4096);
  options.planes = arguments.whole_number("planes", options.planes, 1, 2);
  options.photons = arguments.number("photons", options.photons, 10, 1e9);
  options.seed = arguments.whole_number("seed", 0, 0, INT_MAX);
  const MovingHead head(options);
  const std::filesystem::path run = arguments.text("output");
  const auto writer = io::create_detector_writer(outputs.stage(run), head.description());
  std::string table = "frame,m00,m01,m02,m03,m10,m11,m12,m13,m20,m21,m22,m23\n";
  const auto write = [&](int index, io::ImageSink* /*truth*/) {
    writer->write(head.frame(index));
    const auto [x, y, z] = head.pose(index);
    table += fmt::format("{},{:.6f},{:.6f},{:.6f}\n", index, fmt::join(x, ","), fmt::join(y, ","),
                         fmt::join(z, ","));
  };
  const int frames =
      write_frames(arguments, head.description(), interrupts, outputs, write, options.cycle * options.planes);
  writer->finish();
  io::write_metaimage(outputs.stage(beside(run, "_ct.mha")),
                      MovingHead::ct_hu(std::clamp(options.side / 2, 96, 192)));
  if (arguments.has("truth-table")) outputs.write(arguments.text("truth-table"), table);
  return fmt::format("a CT with vessels={} to {}, and {} frames", MovingHead::kVesselsHu,
                     beside(run, "_ct.mha").string(), frames);
}

struct PhantomKind {
  std::string name;
  std::string (*simulate)(const Arguments&, const InterruptGuard&, OutputSet&);  ///< says what it has written
  std::string options;  ///< are those that it takes besides --output and --matrix, between spaces

  bool takes(const std::string& option) const {
    return (" output matrix " + options + " ").find(" " + option + " ") != std::string::npos;
  }
};

std::vector<PhantomKind> phantom_kinds() {
  const std::string movie = "truth frames seed ";
  const std::string chest =
      movie + "coils spokes turns noise rms-noise subject catheter ectopic bolus lesion truth-table ";
  return {{"heart", simulate_heart, chest + "delay plain"},
          {"flow", simulate_method<flow_design, kFewSpokes>,
           chest + "delay readouts sets venc velocity vessel-radius"},
          {"thermometry", simulate_method<thermometry_design, kHeartSpokes, HeatingOptions::kCycleFrames>,
           chest + "delay readouts heating echo-time"},
          {"multiband", simulate_method<multiband_design, kFewSpokes>, chest + "delay readouts slices"},
          {"stack", simulate_method<stack_design, kHeartSpokes, kFewFrames>, chest + "delay readouts slices"},
          {"spiral", simulate_spiral, chest + "off-resonance echoes"},
          {"c-arm", simulate_carm, movie + "photons defects motion lag warming"},
          {"head", simulate_head, ""},
          {"moving-head", simulate_moving_head, "frames seed photons planes truth-table"}};
}

/// Returns the names of those that take the option.
std::vector<std::string> phantoms_with(const std::string& option) {
  std::vector<std::string> names;
  for (const PhantomKind& kind : phantom_kinds()) {
    if (kind.takes(option)) names.push_back(kind.name);
  }
  return names;
}

PhantomKind choose_phantom(const Arguments& arguments) {
  const std::vector<std::string> names = phantoms_with("output");
  if (arguments.operands.size() > 1 || !arguments.has("output")) {
    io::fail<UsageError>("phantom takes no input and needs an output; write tactus phantom {} -o FILE.h5",
                         fmt::join(names, "|"));
  }
  const std::string name = arguments.operands.empty() ? names.front() : arguments.operands[0];
  const std::vector<PhantomKind> kinds = phantom_kinds();
  const auto kind = std::ranges::find(kinds, name, &PhantomKind::name);
  if (kind == kinds.end()) throw UsageError(protocols::unknown_name_message("phantom", name, names));
  for (const auto& [option, values] : arguments.options) {
    if (!kind->takes(option))
      io::fail<UsageError>("--{} belongs to `tactus phantom {}`", option,
                           fmt::join(phantoms_with(option), "`, `"));
  }
  return *kind;
}

int simulate(const Arguments& arguments) {
  const PhantomKind kind = choose_phantom(arguments);
  const std::filesystem::path raw = arguments.text("output");
  const std::filesystem::path companion = kind.name == "spiral"        ? field_map_path(arguments)
                                          : kind.name == "moving-head" ? beside(raw, "_ct.mha")
                                          : raw.extension() == ".cfl"  ? beside(raw, "_traj.cfl")
                                                                       : "";
  refuse_clashing_paths({}, {raw, companion, arguments.text("truth"), arguments.text("truth-table")});
  const InterruptGuard interrupts;
  OutputSet outputs(interrupts, {});
  const std::string written = kind.simulate(arguments, interrupts, outputs);
  outputs.publish();
  fmt::print(stderr, "Wrote {} to {}\n", written, raw.string());
  return 0;
}

}  // namespace

Command phantom_command() {
  const mri::PhantomOptions heart;
  const xray::CarmOptions carm;
  const MovingHeadOptions moving_head;
  const auto option = [](const char* name, const char* meaning, auto value) {
    return Option{name, "N", fmt::format("{} Default: {}.", meaning, value)};
  };
  Command command{
      "phantom",
      fmt::format("[{}] -o OUT [OPTION]...", fmt::join(phantoms_with("output"), "|")),
      "Simulate an MRI scan of a chest, a C-arm run, or a head's CT with views to register or to track.",
      {{"output,o", "OUT",
        "Raw data as NAME.h5. The heart may also be NAME.cfl with NAME_traj.cfl, and other MRI NAME.mrd."},
       {"truth", "IMAGES", "Also write the true images, in any format that replay writes."},
       option("frames", "Frames, of which 25 make an average heart beat.",
              fmt::format("{}; {} for thermometry, {} for a stack or Cartesian lines, and {} a plane for the "
                          "moving head",
                          kDefaultFrames, HeatingOptions::kCycleFrames, kFewFrames, moving_head.cycle)),
       option("matrix", "Pixels a side.",
              fmt::format("{} for MRI, {} for the C-arm, {} for the head, {} for the moving head",
                          heart.matrix, carm.matrix.width, kHeadSide, moving_head.side)),
       option("seed", "Seed of the noise.", heart.seed),
       option("coils", "MRI: receive channels.", heart.coils),
       option("spokes", "MRI: spokes or spiral arms for each set and partition of a frame.",
              fmt::format("{}; {} for flow, multiband and spiral", kHeartSpokes, kFewSpokes)),
       option("turns", "MRI: frames until the spokes repeat; 0 is the golden angle.", heart.turns),
       option("rms-noise", "MRI: noise, as a share of the samples' root mean square.", mri::kDefaultRmsNoise),
       {"noise", "N", "MRI: noise, as a share of the largest sample, in place of --rms-noise."},
       {"delay", "X,Y,XY", "MRI: gradient delays in samples. Default: none."},
       option("subject", "MRI: seed of the texture, the rhythm, the breathing and the phase.", heart.subject),
       {"plain", "",
        fmt::format("Heart: flat ellipses that beat evenly and do not breathe, by default with --noise {}.",
                    mri::kDefaultPlainNoise)},
       {"catheter", "", "MRI: a bright catheter tip wanders through the heart."},
       {"ectopic", "BEAT", "MRI: this beat, counted from 0, is early and weak."},
       {"bolus", "FRAME", "MRI: contrast agent arrives in this frame."},
       {"lesion", "FIRST,END", "MRI: a small lesion appears in one frame, and vanishes in the other."},
       {"truth-table", "FILE.csv",
        "Also write each frame's figures, such as the cavity's area, the flow or the moving head's pose."},
       option("photons", "C-arm and moving head: photons for a pixel in the open beam.",
              fmt::format("{}; {} for the moving head", carm.photons, moving_head.photons)),
       option("planes", "Moving head: 2 for a biplane system, whose planes take turns.", moving_head.planes),
       option("defects", "C-arm: the share of dead and hot pixels.", carm.defect_share),
       option("motion", "C-arm: pixels by which breathing moves the anatomy.", carm.motion_px),
       option("lag", "C-arm: the share of a frame that comes late, with a time constant of 3 frames.",
              carm.lag_share),
       option("warming", "C-arm: kelvin by which the detector warms in a frame.", carm.warming_k)},
      simulate};
  for (Option& more : method_options()) command.options.push_back(std::move(more));
  return command;
}

}  // namespace tactus::tools
