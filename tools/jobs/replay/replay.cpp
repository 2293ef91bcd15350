// tactus replay: from a raw file to images.
#include "tools/jobs/replay/replay.hpp"

#include <fmt/format.h>

#include <atomic>
#include <optional>
#include <utility>

#include "io/formats/file_format.hpp"
#include "io/formats/pulseq/sequence.hpp"
#include "io/frame_source.hpp"
#include "io/image_sink.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/stream/message_source.hpp"
#include "io/system/pending_file.hpp"
#include "kernels/error.hpp"
#include "protocols/scan/scan_runner.hpp"
#include "protocols/scan/series_notes.hpp"
#include "tools/cli/assignments.hpp"
#include "tools/cli/chosen_devices.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/cli/progress_bar.hpp"
#include "tools/commands/settings_text.hpp"
#include "tools/jobs/replay/replay_pipes.hpp"
#include "tools/jobs/replay/replay_settings.hpp"
#include "tools/latency/frame_tally.hpp"
#include "tools/latency/reports.hpp"
#include "tools/latency/verdict.hpp"
#include "tools/outputs/image_files.hpp"
#include "tools/outputs/output_paths.hpp"
#include "tools/simulate/pacer.hpp"

namespace tactus::tools {
namespace {

using protocols::Protocol;

/// Returns an empty path if no plot is wanted.
std::string plot_path(const Arguments& arguments) {
  if (!arguments.has("pace") || !arguments.has("report")) return arguments.text("plot");
  const std::filesystem::path report = arguments.text("report");
  return arguments.text("plot", report.parent_path() / (report.stem() += "_latency.svg"));
}

/// The images, the report, the plot and the trace.
std::vector<std::string> output_paths(const Arguments& arguments) {
  std::vector<std::string> outputs = arguments.all("output");
  if (!plot_path(arguments).empty()) outputs.push_back(plot_path(arguments));
  for (const char* option : {"report", "trace"}) {
    if (arguments.has(option)) outputs.push_back(arguments.text(option));
  }
  return outputs;
}

void check_replay_usage(const Arguments& arguments) {
  if (arguments.operands.size() != 1)
    throw UsageError("replay takes one input file; see `tactus replay --help`");
  if (!arguments.has("output"))
    throw UsageError("replay needs an output; add -o FILE, as " +
                     io::list_extensions(&io::FileFormat::create_image_sink));
  if (std::ranges::count(arguments.all("output"), "-") > 1) throw UsageError("-o - is given more than once");
  if (arguments.has("server") && (reads_standard_input(arguments) || writes_standard_output(arguments)))
    throw UsageError("- does not go with --server; name files, or leave out --server");
}

void check_replay_files(const Arguments& arguments) {
  check_image_outputs(arguments);
  for (const char* option : {"report", "trace"}) {
    if (arguments.has(option)) io::check_writable(arguments.text(option));
  }
  if (const std::string plot = plot_path(arguments); !plot.empty()) {
    if (!arguments.has("pace")) throw UsageError("--plot shows how paced frames fared; add --pace");
    if (!plot.ends_with(".svg")) throw UsageError("--plot writes SVG; give a name that ends in .svg");
    io::check_writable(plot);
  }
  refuse_clashing_paths({arguments.operands.front(), arguments.text("trajectory"), arguments.text("noise"),
                         arguments.text("protocol")},
                        output_paths(arguments));
}

io::SourceOptions with_side_inputs(io::SourceOptions options, const Arguments& arguments) {
  options.trajectory = arguments.text("trajectory");
  options.noise = arguments.text("noise");
  return options;
}

/// Runs a scan from a file or a pipe to the outputs of its images.
class Replay {
 public:
  Replay(const Arguments& arguments, const InterruptGuard& interrupts, OutputSet& outputs)
      : arguments_(with_files_only(arguments)),
        interrupts_(interrupts),
        outputs_(outputs),
        settings_(arguments) {
    if (writes_standard_output(arguments)) piped_images_.emplace([this] { check_interrupts(); });
    report_.input = reads_standard_input(arguments) ? io::StandardInput::kName : arguments.operands.front();
    source_ = reads_standard_input(arguments) ? open_standard_input()
                                              : io::open_frame_source(report_.input, source_options());
  }

  ReplayReport run() {
    play();
    if (report_.frames == 0) {
      throw Error(report_.input +
                  ": holds only darks and flats; pass it to `tactus calibrate`, and the result as --set "
                  "calibration=FILE");
    }

    files_->finish();
    report_.total_ms = watch_.elapsed_ms();
    if (reading_.frames > 0) report_.steps.insert(report_.steps.begin(), reading_);
    report_.steps.push_back(writing_);
    for (const std::string& note : source_->notes()) report_.notes.push_back(note);
    settings_.notes().append_to(report_.notes);
    files_->append_notes(report_.notes);
    std::ranges::copy(protocols::notes_on_series(report_.protocol, report_.series),
                      std::back_inserter(report_.notes));
    if (is_paced_ && report_.pace.at("dropped") > 0)
      report_.notes.emplace_back("the outputs skip the dropped frames; only .h5 keeps the others' numbers");
    return report_;
  }

  std::string trace() const { return sched::to_chrome_trace(scheduler_->trace(), scheduler_->devices()); }

  /// Returns the names of the images' outputs.
  std::vector<std::string> close() {
    std::vector<std::string> names = files_->paths();
    if (!piped_images_) return names;
    piped_images_->close();
    names.emplace_back(io::StandardOutput::kName);
    return names;
  }

 private:
  io::SourceOptions source_options() {
    return with_side_inputs(settings_.before_data().source_options(), arguments_);
  }

  std::unique_ptr<io::FrameSource> open_standard_input() {
    const std::string trajectory = arguments_.text("trajectory");
    if ((!trajectory.empty() && !io::pulseq::is_sequence(trajectory)) || arguments_.has("noise"))
      throw UsageError("a stream brings its own trajectory and noise; leave out --trajectory and --noise");
    settings_.before_data();  // A wrong setting need not wait for the input.
    auto messages = std::make_unique<io::PipedMessages>([this] {
      check_interrupts();
      if (scan_ != nullptr) scan_->check();
    });
    settings_.read_configuration(*messages);
    messages->rewind();
    io::SourceOptions options = source_options();
    if (!trajectory.empty()) options.sequence = trajectory;
    return io::decode_messages(report_.input, std::move(messages), options);
  }

  /// A signal reaches only one thread, and the other may be waiting for its pipe.
  void sleep_until(sched::Time due) {
    try {
      if (!is_interrupted_) return interrupts_.sleep_until(due);
    } catch (const Error&) {
      is_interrupted_ = true;
    }
    throw Error(piped_images_ ? "interrupted" : "interrupted; no output was written");
  }
  void check_interrupts() { sleep_until({}); }

  /// A pipe still gets the images of the frames that came before a fault of the input.
  bool read(protocols::ScanRunner& runner) {
    scan_ = runner.scan();
    try {
      return runner.read();
    } catch (const Error&) {
      if (piped_images_ && !is_interrupted_) runner.finish();
      throw;
    }
  }

  void play() {
    protocols::ScanRunner runner(*source_, settings_, std::bind_front(&Replay::place, this));
    Pacer pacer(std::bind_front(&Replay::sleep_until, this));
    for (Stopwatch watch; read(runner); watch = {}) {
      if (runner.scan() != nullptr) reading_.add(watch.elapsed_ms());
      share_read_ = source_->progress();
      if (is_paced_) pacer.await_frame(runner.prepare());
      runner.push(sched::Clock::now());
      check_interrupts();  // Darks and flats give no image, at which it could be noticed.
    }
    report_.series = runner.finish();
    progress_.reset();
    if (!is_paced_) return;
    const sched::Pace pace = runner.scan()->pace();
    report_.paced_frames = tally_.statistics();
    report_.pace = report_.paced_frames.figures();
    report_.pace["period_ms"] = sched::to_ms(pace.period().value_or(sched::Duration{}));
    report_.pace["deadline_ms"] = sched::to_ms(pace.deadline().value_or(sched::Duration{}));
    if (const int frames = report_.protocol.lookahead_frames(); frames > 0)
      report_.pace["lookahead_frames"] = frames;
  }

  protocols::ScanDestination place(Protocol& protocol, const io::ScanDescription& scan,
                                   const io::Frame& first_frame) {
    report_.scan = scan;
    report_.scan.protocol = protocol.name;
    refuse_clashing_paths(protocol.files(), output_paths(arguments_));
    check_outputs_for(protocol.source_options(), scan, arguments_.all("output"));
    const std::vector<Device> devices = choose_devices(arguments_.text("devices"));
    if (value_in(given_settings(arguments_), "split").empty()) fit_recorded_split(protocol, devices);
    const protocols::Placement placement =
        place_scan(protocols::Offer::all_of(devices), protocol, scan, first_frame);
    report_.protocol = protocol;
    report_.device = describe(devices.front());
    if (const std::size_t more = placement.devices().size() - 1; more > 0)
      report_.device += fmt::format(" and {} more", more);
    open_files(protocol);
    if (piped_images_) piped_images_->begin(scan);
    progress_.emplace(report_.device);
    if (!is_paced_) protocol = unpaced(protocol);
    const bool is_timed = is_paced_ || arguments_.has("report");
    return {.scheduler = scheduler_.emplace(devices),
            .options = {.placement = placement,
                        .timing = is_timed ? protocols::Timing::kEachStep : protocols::Timing::kOff},
            .receiver = {std::bind_front(&Replay::write, this),
                         [this](const sched::FrameEnd& end) { tally_.add({end}); }}};
  }

  void open_files(const Protocol& protocol) {
    std::vector<std::string> inputs = protocol.files();
    inputs.insert(inputs.end(),
                  {arguments_.operands.front(), arguments_.text("trajectory"), arguments_.text("noise")});
    files_.emplace(outputs_, arguments_.all("output"), report_.scan, inputs,
                   std::vector{arguments_.text("report"), arguments_.text("trace"), plot_path(arguments_)});
    files_->set_period_ms(protocol.settings.number("period_ms"));
  }

  /// A recording has to open on any machine.
  void fit_recorded_split(Protocol& protocol, const std::vector<Device>& devices) {
    const auto is_alike = [&](const Device& device) { return device.is_gpu() == devices.front().is_gpu(); };
    if (protocol.settings.number("split") <= std::ranges::count_if(devices, is_alike) ||
        !settings_.is_recorded())
      return;
    protocol.set("split", "auto");
    report_.notes.emplace_back(
        "it was recorded with more devices for a frame, so MRI images may differ by rounding");
  }

  void write(const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
    check_interrupts();
    if (report_.frames == 0) report_.setup_ms = watch_.elapsed_ms();
    report_.frames += slot.results();
    report_.matrix = {slot.image.width, slot.image.height};
    const Stopwatch watch;
    for (int index = 0; index < slot.results(); ++index) {
      const auto& [image, further] = slot.result(index);
      files_->write(end.number, image);
      for (const protocols::FurtherOutput& output : further)
        files_->write_further(output.name, output.array.columns, end.number,
                              output.view(image.label, scratch_));
    }
    if (piped_images_) piped_images_->write(slot, end);
    writing_.add(watch.elapsed_ms());
    add_step_times(slot, report_.steps);
    tally_.add(time_frame(slot, end));
    progress_->update(share_read_, report_.frames);
  }

  const Arguments arguments_;  ///< with files only
  const InterruptGuard& interrupts_;
  OutputSet& outputs_;
  const bool is_paced_ = arguments_.has("pace");
  Stopwatch watch_;
  ReplaySettings settings_;
  std::atomic<bool> is_interrupted_ = false;
  std::optional<PipedImages> piped_images_;
  std::unique_ptr<io::FrameSource> source_;
  const protocols::LiveScan* scan_ = nullptr;  ///< holds while a frame is read
  std::optional<sched::Scheduler> scheduler_;
  std::optional<ProgressBar> progress_;
  FrameTally tally_;
  std::optional<ImageFiles> files_;
  std::vector<float> scratch_;
  std::atomic<double> share_read_ = 0;
  StepTime reading_{"read"};
  StepTime writing_{"write"};
  ReplayReport report_;
};

std::string title_of(const ReplayReport& report) {
  return fmt::format("{}, {} x {}, on {}", report.protocol.name, report.matrix.width, report.matrix.height,
                     report.device);
}

void print_summary(const ReplayReport& report, const std::vector<std::string>& outputs) {
  for (const std::string& note : report.notes) fmt::print(stderr, "note: {}\n", note);
  fmt::print(stderr, "{}\n", title_of(report));
  if (const auto& pace = report.pace; !pace.empty()) {
    fmt::print(stderr, "A frame every {:.6g} ms, due in {:.6g} ms: {} on time, {} late, {} dropped; {} cut\n",
               pace.at("period_ms"), pace.at("deadline_ms"), pace.at("on_time"), pace.at("late"),
               pace.at("dropped"), pace.at("cut"));
    fmt::print(stderr, "Latency in ms: median {:.2f}, 99% {:.2f}, 99.9% {:.2f}, most {:.2f}\n",
               pace.at("latency_median_ms"), pace.at("latency_p99_ms"), pace.at("latency_p999_ms"),
               pace.at("latency_max_ms"));
    if (pace.contains("lookahead_mean_ms")) {
      fmt::print(stderr, "With lookahead_frames={}, images also waited in ms: mean {:.2f}, most {:.2f}\n",
                 pace.at("lookahead_frames"), pace.at("lookahead_mean_ms"), pace.at("lookahead_max_ms"));
    }
    if (const std::string reason = judge_whole_scan(report.paced_frames).reason; !reason.empty())
      fmt::print(stderr, "{}\n", reason);
  }
  std::string images = "1 image";
  if (report.frames > 1) {
    const double each_ms = (report.total_ms - report.setup_ms) / static_cast<double>(report.frames - 1);
    images = fmt::format("{} images, {:.{}g} ms each after the first,", report.frames, each_ms,
                         each_ms < 999 ? 3 : 6);
  }
  fmt::print(stderr, "Wrote {} to {}\n", images, fmt::join(outputs, ", "));
}

int replay(const Arguments& arguments) {
  check_replay_usage(arguments);
  const Arguments files = with_files_only(arguments);
  check_replay_files(files);
  if (arguments.has("server")) return replay_remotely(arguments);
  const InterruptGuard interrupts;
  OutputSet outputs(interrupts, data_files(files));
  Replay replay(arguments, interrupts, outputs);
  const ReplayReport report = replay.run();
  if (arguments.has("report")) outputs.write(arguments.text("report"), to_json(report));
  const std::string plot = plot_path(arguments);
  if (!plot.empty()) {
    outputs.write(plot, plot_latency(report.paced_frames, report.pace.at("deadline_ms"), title_of(report)));
  }
  if (arguments.has("trace")) outputs.write(arguments.text("trace"), replay.trace());
  outputs.publish();
  print_summary(report, replay.close());
  if (!plot.empty()) fmt::print(stderr, "Drew the latency as {}\n", plot);
  return 0;
}

std::string protocol_help(const Arguments& arguments) {
  std::string help = "\nThe INPUT - is an MRD stream on standard input.\n\nBuilt-in protocols:\n";
  for (const std::string& name : protocols::built_in_protocols()) {
    help += fmt::format("  {:20}{}\n", name, protocols::load_protocol(name).description);
  }
  const Protocol protocol =
      configured_protocol(arguments.text("protocol", "nlinv"), given_settings(arguments));
  return help + fmt::format("\nSettings of {} (add --protocol to see another's):\n\n{}", protocol.name,
                            describe_settings(protocol));
}

}  // namespace

Command replay_command() {
  return {
      "replay",
      "INPUT -o OUT [OPTION]...",
      "Turn raw MRI data, X-ray frames or a recording into images.",
      {{"output,o", "OUT",
        "Images as " + io::list_extensions(&io::FileFormat::create_image_sink) +
            ", as NAME_%04d.png, or as - for an MRD stream on standard output. May be repeated.",
        true},
       {"protocol", "NAME|FILE.toml",
        "Default: a recording's own, else fluoro for X-ray frames, cartesian for Cartesian k-space, else "
        "nlinv."},
       {"set", "KEY=VALUE", "Change a setting of the protocol. May be repeated.", true},
       {"trajectory", "FILE",
        "For k-space without one: a BART trajectory (.cfl) or a Pulseq sequence (.seq)."},
       {"noise", "FILE", "Noise scans that lie in another ISMRMRD or twix file."},
       {"report", "FILE.json", "Write the time of each stage and what the stages found."},
       {"pace", "",
        "Let the frames arrive as they did at the scanner, with deadlines, and say how they fared."},
       {"plot", "FILE.svg", "With --pace, draw the latency. Default: REPORT_latency.svg beside a report."},
       {"trace", "FILE.json", "Write what ran when, for Perfetto."},
       {"devices", "LIST",
        "A comma list of cpu and CUDA indices, for slices and split frames. Default: the usable GPUs, else "
        "the CPU."}},
      replay,
      protocol_help};
}

}  // namespace tactus::tools
