#include "tools/service/served_scan.hpp"

#include <algorithm>
#include <iterator>

#include "io/fail.hpp"
#include "tools/service/gadgetron_dependencies.hpp"

namespace tactus::service {

using io::mrd::MessageId;

ServedScan::ServedScan(const Facilities& facilities, io::Link& link, const Transport& transport,
                       bool follows_failure)
    : facilities_(facilities),
      link_(link),
      transport_(transport),
      decoder_([this](const io::mrd::Configuration& configuration) { return begin(configuration); },
               [this](const io::mrd::Assignments& changes) { change(changes); }),
      follows_failure_(follows_failure) {}

void ServedScan::take(const io::Packet& message) {
  take_asked_changes();
  const io::mrd::Message content(message.bytes);
  is_configured_ |= io::mrd::begins_scan(message.bytes) ||
                    (content.id() == MessageId::kConfigurationText && !follows_failure_);
  // The rest of a scan that has ended must not pass for a new one, whose images would lack its settings.
  if (!is_configured_ && (content.is_data() || content.id() == MessageId::kHeader)) {
    io::fail(
        R"(a scan begins with a configuration that has "protocol", if only null; an earlier one may have ended by )"
        "an error, a restart, or a message above the limit of {} MiB",
        facilities_.config.limits.message_mib);
  }
  const bool wants_images = !names_noise_configuration(decoder_.protocol());
  // As a readout, the stored noise gets into the recording, which then replays without the store.
  if (const std::optional<io::Packet> stored = noise_.take(content, wants_images)) decode(*stored);
  if (!wants_images && content.id() == MessageId::kAcquisition) {
    decoder_.begin();
    record(message);
  } else if (is_noise_configuration_text(content)) {
    std::string name;
    io::mrd::append_name(name, kNoiseConfiguration);
    decode(io::Packet::of(std::move(name)));
  } else {
    decode(message);
  }
}

void ServedScan::decode(const io::Packet& message) {
  const io::mrd::Message content(message.bytes);
  decoder_.push(content, message.owner);
  if (content.id() == MessageId::kImage) {
    unrecorded_image_ = message;
  } else if (content.id() != MessageId::kConfigurationName && content.id() != MessageId::kConfigurationText) {
    record(message);
  }
  if (content.id() == MessageId::kWaveform)
    facilities_.publisher.publish(io::share(std::string(message.bytes)));
  take_frames(message.arrival);
}

void ServedScan::use_pause() {
  if (!live_) return;
  facilities_.workshop.check(bench_->placement);
  live_->check();
  if (volume_) volume_->views().check();
  if (const Kspace* growing = decoder_.growing_frame()) live_->upload_early(*growing);
}

void ServedScan::complete(const io::Packet& close) {
  record(close);
  decoder_.flush();
  take_frames(close.arrival);
  if (live_) live_->finish();
}

io::SourceOptions ServedScan::begin(io::mrd::Configuration configuration) {
  if (names_noise_configuration(configuration.protocol)) configuration.protocol.clear();
  record_ = facilities_.board.open({configuration.name, transport_.name});
  request_.emplace(configuration, facilities_.config, facilities_.shelf, transport_.usual_overrun);
  link_.set_live(is_live());
  if (!facilities_.config.record.empty())
    recorder_ = start_recording(facilities_, record_, configuration, *request_);
  for (const io::Packet& message : std::exchange(early_messages_, {})) record(message);
  return request_->before_data().source_options();
}

void ServedScan::record(const io::Packet& message) {
  if (recorder_) return recorder_->append(message);
  if (record_ || facilities_.config.record.empty()) return;
  early_bytes_ += message.footprint_bytes();
  if (early_bytes_ > 2 * io::kMaxHeaderBytes)
    io::fail("too many messages come before the first readout or image");
  early_messages_.push_back(io::Packet::of(std::string(message.bytes)));
}

void ServedScan::change(const io::mrd::Assignments& changes) {
  if (live_) {
    facilities_.board.change_settings(record_->id(), changes);
    return take_asked_changes();
  }
  constexpr std::size_t kMostEarlyChanges = 1000;
  early_changes_.insert(early_changes_.end(), changes.begin(), changes.end());
  if (early_changes_.size() > kMostEarlyChanges) io::fail("too many settings change before the first frame");
  record(configuration_message({.settings = changes}));
}

void ServedScan::take_asked_changes() {
  if (!live_) return;
  const auto changes =
      record_->with_facts([](ScanFacts& facts) { return std::exchange(facts.asked_changes, {}); });
  if (changes.empty()) return;
  live_->change_settings(changes);
  record(configuration_message({.settings = changes}));
}

void ServedScan::take_frames(sched::Time arrival) {
  if (!live_) {
    io::Frame first;
    if (!pop(first)) return;
    set_up(std::move(first));
    push(arrival);
  }
  while (pop(live_->next_frame())) push(arrival);
}

bool ServedScan::pop(io::Frame& frame) {
  if (!decoder_.pop(frame)) return false;
  if (unrecorded_image_) record(*std::exchange(unrecorded_image_, std::nullopt));
  return true;
}

void ServedScan::set_up(io::Frame first_frame) {
  const io::ScanDescription& scan = decoder_.description();
  protocols::Protocol protocol = request_->for_scan(scan, first_frame, facilities_.workshop.scheduler());
  if (const protocols::Settings* settings = protocol.volume_settings();
      settings != nullptr && scan.detector) {
    volume_.emplace(*facilities_.jobs, facilities_.config.limits, record_->id(), *settings, *scan.detector,
                    scan.study);
    const auto has_calibration = [](const protocols::ProtocolStage& stage) {
      return stage.kind.name == "detector" && stage.settings.file("calibration");
    };
    if (scan.detector->meaning.is_transmission || std::ranges::any_of(protocol.stages, has_calibration))
      volume_->views().note_flats();
    // The protocol is kept, and shown to every page, long after the job has used its megabytes.
    protocol.set("geometry", fmt::format(R"({{"bytes": {}}})", settings->text("geometry").size()));
  }
  protocols::Tuning tuning(protocol);
  tuning.change(early_changes_);
  bench_ = facilities_.workshop.lend(protocol, scan, first_frame);
  begin_export(protocol);
  ImageOutlet& outlet = outlet_.emplace(facilities_, link_, *record_, scan, protocol.overrun(), spool_.get());
  const protocols::FrameReceiver receiver{
      [this, &outlet](const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
        outlet.deliver(slot, end);
        if (volume_) volume_->views().push(slot.image, end.arrival);
      },
      [&outlet](const sched::FrameEnd& end) { outlet.count({end}); }};
  live_.emplace(facilities_.workshop.scheduler(), protocol, scan, receiver,
                bench_->options(fmt::format("scan {}", record_->id())));
  if (!early_changes_.empty()) live_->change_settings(early_changes_);
  live_->next_frame() = std::move(first_frame);
  record_->with_facts([&](ScanFacts& facts) {
    facts.tuning = std::move(tuning);
    facts.devices = bench_->placement.devices();
    facts.split = static_cast<int>(bench_->placement.sites.front().size());
    facts.matrix = {scan.matrix_x, scan.matrix_y};
  });
}

void ServedScan::begin_export(const protocols::Protocol& protocol) {
  io::ScanDescription scan = decoder_.description();
  // A volume's views are no result, and DICOM would call pictures other than MR X-ray frames.
  const bool are_pictures = scan.detector && !scan.detector->is_mr &&
                            protocol.source_options().intensity == io::IntensityScale::kPicture;
  if (volume_ || are_pictures) return;
  scan.protocol = protocol.name;
  const std::string name = record_->with_facts([](const ScanFacts& facts) { return facts.name; });
  spool_ = facilities_.exports.begin_scan(record_->id(), name, scan, protocol.settings.number("period_ms"));
}

void ServedScan::push(sched::Time arrival) {
  facilities_.workshop.check(bench_->placement);
  if (volume_ && std::get<io::DetectorFrame>(live_->next_frame()).exposure == io::Exposure::kFlat)
    volume_->views().note_flats();
  if (!io::gives_image(live_->next_frame())) return live_->push(arrival);
  // A frame counts from here on: the scan that it is pushed into accounts for it, however that ends.
  if (!std::exchange(is_warm_, true)) live_->warm_up();
  facilities_.board.totals().count_received();
  record_->with_facts([](ScanFacts& facts) { ++facts.received_frames; });
  // Frames that arrived behind the held ones have waited for the same reason.
  live_->push(arrival, decoder_.was_held() || arrival < held_until_);
  if (decoder_.was_held()) held_until_ = sched::Clock::now();

  const sched::Pace pace = live_->pace();
  record_->with_facts([&, is_admitted = live_->is_admitted()](ScanFacts& facts) {
    facts.is_admitted = is_admitted;
    facts.period = pace.period();
    facts.deadline = pace.deadline();
  });
}

void ServedScan::end_recording() {
  const auto mark_complete = [record = record_] {
    record->with_facts([](ScanFacts& facts) { facts.recording->is_complete = true; });
  };
  // A client may well open the file as soon as its scan is closed.
  if (recorder_->flush(std::chrono::milliseconds(250))) mark_complete();
  facilities_.ending_recorders.take(std::move(recorder_), mark_complete);
}

std::vector<std::string> ServedScan::end_volume(std::string& error) {
  volume_->views().close(error);
  const ViewQueue::Verdict verdict = volume_->views().await_verdict();
  if (!verdict.error.empty()) {
    error = fmt::format("job {}: {}", volume_->id(), verdict.error);
    return {};
  }
  std::vector<std::string> texts{fmt::format(
      "INFO job {} has the volume, ready {:.1f} ms after the last view", volume_->id(), verdict.ready_ms)};
  for (const std::string& warning : verdict.warnings) texts.push_back("WARNING " + warning);
  return texts;
}

std::vector<std::string> ServedScan::end(std::string error) {
  link_.set_live(false);
  try {
    if (live_ && !error.empty()) live_->finish();  // the frames before a bad message still get their images
  } catch (const std::exception&) {
    // The first cause stands.
  }
  if (live_) bench_->costs = live_->costs();
  live_.reset();
  if (bench_ && !error.empty()) {
    facilities_.board.probe_devices();
    try {
      facilities_.workshop.check(bench_->placement);
    } catch (const Error& failure) {
      error = failure.what();
    }
  }

  std::vector<std::string> texts;
  noise_.end(!error.empty());
  std::vector<std::string> notes = decoder_.notes();
  notes.insert(notes.end(), noise_.notes().begin(), noise_.notes().end());
  if (record_) record_->with_facts([&](const ScanFacts& facts) { facts.walls.append_note(notes); });
  texts.reserve(notes.size());
  for (const std::string& note : notes) texts.push_back("INFO " + note);
  if (request_ && !request_->warning().empty()) texts.push_back("WARNING " + request_->warning());
  if (!noise_.warning().empty()) texts.push_back("WARNING " + noise_.warning());
  if (volume_) std::ranges::move(end_volume(error), std::back_inserter(texts));
  if (spool_)
    std::ranges::move(facilities_.exports.end_scan(std::move(spool_), !error.empty()),
                      std::back_inserter(texts));
  if (record_) {
    if (recorder_) end_recording();
    record_->with_facts([&](ScanFacts& facts) {
      facts.notes = notes;
      if (request_ && !request_->warning().empty()) facts.notes.push_back(request_->warning());
      if (!noise_.warning().empty()) facts.notes.push_back(noise_.warning());
      if (facts.recording && !facts.recording->error.empty())
        texts.push_back("WARNING the recording has stopped early: " + facts.recording->error);
    });
    facilities_.board.close(*record_, error);
  } else if (!error.empty()) {
    facilities_.log.warning("scan_refused", {{"transport", transport_.name}, {"cause", error}});
  }
  if (!error.empty()) texts.push_back("ERROR " + error);
  return texts;
}

}  // namespace tactus::service
