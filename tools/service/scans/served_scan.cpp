#include "tools/service/scans/served_scan.hpp"

#include <algorithm>
#include <future>
#include <new>

#include "io/fail.hpp"
#include "kernels/runtime/scope_exit.hpp"
#include "protocols/scan/series_notes.hpp"
#include "sched/refusal.hpp"
#include "tools/service/scans/gadgetron_dependencies.hpp"

namespace tactus::service {

using namespace std::chrono_literals;
using io::mrd::MessageId;

ServedScan::ServedScan(const ServiceContext& service, io::ClientConnection& link, const Transport& transport,
                       bool follows_failure, HealthWatch::Client& watched)
    : service_(service),
      link_(link),
      watched_(watched),
      transport_(transport),
      decoder_([this](const io::mrd::Configuration& configuration) { return begin(configuration); },
               [this](const io::mrd::Assignments& changes) { change(changes); }),
      follows_failure_(follows_failure) {
  texts_.set_for_console(is_usually_for_console());
}

bool ServedScan::is_usually_for_console() const {
  return transport_.reaches_consoles && service_.config.mrd_pixels == "int16";
}

template <class Step>
void ServedScan::attend(const Step& step) {
  if (record_ && record_->end_token().stop_requested()) throw Error(record_->asked_ending()->error);
  const ScopeExit rest([this] {
    if (record_) record_->activity().end_work();
  });
  try {
    step();
  } catch (const sched::Refusal&) {
    was_refused_ = true;
    throw;
  } catch (const std::bad_alloc&) {
    was_refused_ = true;
    throw;
  }
  if (sched::Clock::now() >= next_telling_) tell_texts();
}

void ServedScan::take(const io::Packet& message) {
  attend([&] {
    if (record_ && io::mrd::Message(message.bytes).is_data()) record_->activity().begin_work();
    take_message(message);
  });
}

void ServedScan::take_message(const io::Packet& message) {
  take_asked_changes();
  const io::mrd::Message content(message.bytes);
  is_configured_ |= io::mrd::begins_scan(message.bytes) ||
                    (content.id() == MessageId::kConfigurationText && !follows_failure_);
  if (content.id() == MessageId::kHeader && !std::exchange(is_configured_, true))
    texts_.add("INFO the scan begins with its header, without a configuration");
  // The rest of a scan that has ended must not pass for a new one, whose images would lack its settings.
  if (!is_configured_ && content.is_data()) {
    io::fail(
        R"(a scan begins with a configuration that has "protocol", if only null, or with its header; an earlier )"
        "one may have ended by an error, a restart, or a message above the limit of {} MiB",
        service_.config.limits.message_mib);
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
  if (content.id() == MessageId::kWaveform) service_.publisher.publish(io::share(std::string(message.bytes)));
  take_frames(message.arrival);
}

void ServedScan::use_pause() {
  attend([this] {
    if (live() == nullptr) return;
    service_.device_pool.check(lease_->placement);
    live()->check();
    if (volume_) volume_->views().check();
    if (const Kspace* growing = decoder_.growing_frame()) live()->upload_early(*growing);
  });
}

void ServedScan::complete(const io::Packet& close) {
  attend([&] {
    if (record_) record_->activity().begin_work();
    record(close);
    decoder_.flush();
    take_frames(close.arrival);
    if (!runner_) return;
    const auto findings = runner_->finish();
    if (live() == nullptr) return;
    for (const std::string& note : protocols::notes_on_series(live()->protocol(), findings))
      texts_.add("INFO " + note);
  });
}

void ServedScan::gather_texts(bool is_final) {
  const std::vector<std::string> lines = decoder_.notes();
  for (std::size_t line = 0; line < lines.size(); ++line)
    texts_.update(std::to_string(line), "INFO " + lines[line]);
  for (const std::string& note : noise_.notes()) texts_.add("INFO " + note);
  if (request_) {
    for (const std::string& note : request_->notes().lines()) texts_.add("INFO " + note);
  }
  if (request_ && !request_->warning().empty()) texts_.add("WARNING " + request_->warning());
  if (!noise_.warning().empty()) texts_.add("WARNING " + noise_.warning());
  if (volume_) {
    for (const std::string& warning : volume_->views().warnings()) texts_.add("WARNING " + warning);
  }
  if (spool_) {
    for (const std::string& warning : service_.exports.warnings(*spool_)) texts_.add(warning);
  }
  if (!record_) return;
  for (const auto& [key, note] : record_->outputs().notes(is_final)) texts_.update(key, "INFO " + note);
  record_->with_facts([&](ScanFacts& facts) {
    if (facts.recording && !facts.recording->error.empty())
      texts_.add("WARNING the recording has stopped early: " + facts.recording->error);
    facts.notes = texts_.notes();
  });
}

void ServedScan::tell_texts() {
  gather_texts(false);
  texts_.send_news(link_);
  next_telling_ = sched::Clock::now() + 20ms;  // so that readouts in quick succession do not each pay for it
}

io::SourceOptions ServedScan::begin(io::mrd::Configuration configuration) {
  if (record_) {
    const auto files = request_->files();
    request_->take_parameters(configuration.parameters);
    // A recording has taken its copies by now.
    if (request_->files() != files)
      throw UsageError(
          "after a configuration text, JSON parameters cannot name a file; name it in that text");
    return follow_request();
  }
  if (names_noise_configuration(configuration.protocol)) configuration.protocol.clear();
  const ScanFacts facts{configuration.name, transport_.name};
  // The request is judged first, since taking a place may end a stalled scan.
  try {
    request_.emplace(configuration, service_.config, service_.protocol_cache,
                     service_.device_pool.scheduler(), transport_.usual_overrun, is_usually_for_console());
  } catch (const Error& refusal) {
    service_.registry.list_refused(facts, refusal.what());
    throw;
  }
  record_ = service_.registry.open(facts);
  watched_.set_scan(record_);
  if (!service_.config.record.empty())
    recorder_ = start_recording(service_, record_, configuration, *request_);
  for (const io::Packet& message : std::exchange(early_messages_, {})) record(message);
  runner_.emplace(decoder_, *request_, std::bind_front(&ServedScan::place, this));
  return follow_request();
}

io::SourceOptions ServedScan::follow_request() {
  const protocols::Protocol before_data = request_->before_data();
  is_live_ = before_data.overrun() == sched::Overrun::kDrop;
  link_.set_live(is_live_);
  texts_.set_for_console(transport_.reaches_consoles && before_data.is_for_console());
  return before_data.source_options();
}

void ServedScan::record(const io::Packet& message) {
  if (recorder_) return recorder_->append(message);
  if (record_ || service_.config.record.empty()) return;
  constexpr std::size_t kMostBytes = 2 * io::kMaxHeaderBytes;
  if (io::mrd::Message(message.bytes).id() == MessageId::kArray &&
      early_bytes_ + message.footprint_bytes() > kMostBytes / 2)
    return texts_.add("WARNING the recording lacks large NDArray messages that came before the data");
  early_bytes_ += message.footprint_bytes();
  if (early_bytes_ > kMostBytes) io::fail("too many messages come before the first readout or image");
  early_messages_.push_back(io::Packet::of(std::string(message.bytes)));
}

void ServedScan::change(const io::mrd::Assignments& changes) {
  if (live() != nullptr) {
    record_->ask_for_changes(changes);
    return take_asked_changes();
  }
  runner_->change_settings(changes);
  record(configuration_message({.settings = changes}));
}

void ServedScan::take_asked_changes() {
  if (live() == nullptr) return;
  const auto changes =
      record_->with_facts([](ScanFacts& facts) { return std::exchange(facts.asked_changes, {}); });
  if (changes.empty()) return;
  runner_->change_settings(changes);
  record(configuration_message({.settings = changes}));
}

void ServedScan::take_frames(sched::Time arrival) {
  while (runner_ && runner_->read()) {
    record_->activity().note_frame(io::gives_image(runner_->frame()));
    if (unrecorded_image_) record(*std::exchange(unrecorded_image_, std::nullopt));
    push(arrival);
  }
}

protocols::ScanDestination ServedScan::place(protocols::Protocol& protocol, const io::ScanDescription& scan,
                                             const io::Frame& first_frame) {
  if (protocol.volume_settings() != nullptr && scan.detector) begin_volume(protocol, scan);
  protocols::LiveSettings live_settings(protocol);
  live_settings.change(runner_->early_changes());
  lease_ = service_.device_pool.lend(protocol, scan, first_frame);
  begin_export(protocol, scan);
  image_sender_.emplace(service_, link_, *record_, scan, protocol.overrun(), spool_.get());
  record_->with_facts([&](ScanFacts& facts) {
    facts.live_settings = std::move(live_settings);
    facts.devices = lease_->placement.devices();
    facts.split = static_cast<int>(lease_->placement.device_sets.front().size());
    facts.matrix = {scan.matrix_x, scan.matrix_y};
  });
  // A client that waits for each image before it goes on would wait in vain.
  if (const int frames = protocol.lookahead_frames(); frames > 0) {
    texts_.add(
        fmt::format("INFO lookahead_frames={}: each image waits for that many later frames of its series, "
                    "or for the close",
                    frames));
  }
  tell_texts();
  const auto take_image = [this](const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
    image_sender_->deliver(slot, end);
    if (volume_) volume_->views().push(slot.image, end.arrival);
  };
  return {.scheduler = service_.device_pool.scheduler(),
          .options = lease_->options(fmt::format("scan {}", record_->id()), record_->end_token()),
          .receiver = {take_image, [this](const sched::FrameEnd& end) { image_sender_->count({end}); },
                       [this](int change) { record_->activity().note_lookahead(change); }}};
}

void ServedScan::begin_volume(protocols::Protocol& protocol, const io::ScanDescription& scan) {
  const protocols::Settings& settings = *protocol.volume_settings();
  volume_.emplace(*service_.jobs, service_.config.limits, record_->id(), settings, *scan.detector,
                  scan.study);
  abandon_volume_.emplace(record_->end_token(),
                          [this] { volume_->views().abandon(record_->asked_ending()->error); });
  const auto has_calibration = [](const protocols::ProtocolStage& stage) {
    return stage.settings.knows("calibration") && stage.settings.file("calibration");
  };
  if (scan.detector->meaning.is_transmission || std::ranges::any_of(protocol.stages, has_calibration))
    volume_->views().note_flats();
  // The protocol is kept, and shown to every page, long after the job has used its megabytes.
  protocol.set("geometry", fmt::format(R"({{"bytes": {}}})", settings.text("geometry").size()));
}

void ServedScan::begin_export(const protocols::Protocol& protocol, io::ScanDescription scan) {
  // A volume's views are no result, and DICOM would call pictures other than MR X-ray frames.
  const bool are_pictures = scan.detector && !scan.detector->is_mr &&
                            protocol.source_options().intensity == io::IntensityScale::kPicture;
  if (volume_ || are_pictures) return;
  if (protocol.gives_coil_maps()) {
    if (!service_.config.destinations.empty())
      texts_.add(
          "WARNING the scan is not kept for a PACS, since DICOM cannot hold the channels of output=coils");
    return;
  }
  scan.protocol = protocol.name;
  const std::string name = record_->with_facts([](const ScanFacts& facts) { return facts.name; });
  spool_ = service_.exports.begin_scan(record_->id(), name, scan, protocol.settings.number("period_ms"));
}

void ServedScan::push(sched::Time arrival) {
  const protocols::LiveScan& scan = runner_->prepare();
  service_.device_pool.check(lease_->placement);
  if (volume_ && std::get<io::DetectorFrame>(runner_->frame()).exposure == io::Exposure::kFlat)
    volume_->views().note_flats();
  if (!io::gives_image(runner_->frame())) return runner_->push(arrival);
  // A frame counts from here on: the scan that it is pushed into accounts for it, however that ends.
  service_.registry.totals().count_received();
  record_->with_facts([](ScanFacts& facts) { ++facts.received_frames; });
  runner_->push(arrival);

  const sched::Pace pace = scan.pace();
  record_->tally().set_period(pace.period());
  record_->with_facts([&, is_admitted = scan.is_admitted()](ScanFacts& facts) {
    facts.is_admitted = is_admitted;
    facts.period = pace.period();
    facts.deadline = pace.deadline();
  });
}

void ServedScan::end_frames(std::string& error) {
  try {
    if (runner_ && !error.empty()) runner_->finish();  // The frames before a bad message still get images.
  } catch (const std::exception&) {
    // The first cause stands.
  }
  runner_.reset();
  if (image_sender_) image_sender_->finish();
  if (lease_ && !error.empty()) {
    service_.registry.probe_devices();
    try {
      service_.device_pool.check(lease_->placement);
    } catch (const Error& failure) {
      error = failure.what();
    }
  }
}

void ServedScan::end_volume(std::string& error) {
  ViewQueue& views = volume_->views();
  views.close(error);
  const ViewQueue::Verdict verdict = views.await_verdict();
  if (verdict.error.empty()) {
    texts_.add_receipt(fmt::format("INFO job {} has the volume, ready {:.1f} ms after the last view",
                                   volume_->id(), verdict.ready_ms));
  } else {
    error = fmt::format("job {}: {}", volume_->id(), verdict.error);
  }
}

void ServedScan::abandon(const std::string& error) {
  // A volume and a PACS still want every frame.
  if (live() != nullptr && !volume_ && !spool_) {
    const std::future<void> frames = std::async(std::launch::async, [this] { live()->finish(); });
    if (frames.wait_for(1s) == std::future_status::timeout)
      live()->abort(std::make_exception_ptr(Error(error)));
  }
  end(error);
}

std::vector<std::string> ServedScan::end(std::string error) {
  link_.set_live(false);
  if (record_) record_->activity().begin_work();
  // The runner knows only that it was cancelled.
  if (record_ && record_->end_token().stop_requested()) error = record_->asked_ending()->error;
  end_frames(error);
  noise_.end(!error.empty());
  if (volume_) end_volume(error);
  if (!record_) {
    if (!error.empty())
      service_.log.warning("scan_refused", {{"transport", transport_.name}, {"cause", error}});
    gather_texts(true);
    return texts_.closing_texts(error);
  }

  const bool has_images = record_->outputs().has_images();
  const FailureKind failure = was_refused_ && !has_images  ? FailureKind::kRefused
                              : service_.drain.has_begun() ? FailureKind::kRestart
                                                           : FailureKind::kError;
  const std::optional<Ending> asked = record_->settle_ending();
  const Ending ending = asked.value_or(Ending{error, failure});
  if (spool_) {
    for (const std::string& text : service_.exports.end_scan(std::move(spool_), !ending.error.empty()))
      text.starts_with("INFO") ? texts_.add_receipt(text) : texts_.add(text);
  }
  const bool is_urgent = asked || service_.drain.has_begun();
  const sched::Duration patience = std::min(is_urgent ? 2s : 10s, service_.config.limits.idle_seconds * 1s);
  if (recorder_ && !end_recording(service_, record_, std::move(recorder_), patience))
    texts_.add("WARNING the recording has not reached the disk yet, so a power cut would lose a part of it");
  gather_texts(true);
  // The frames of the client's next scan must not wait for this one's record.
  service_.registry.close(record_, ending, link_.has_more() ? 0s : 2s);
  return texts_.closing_texts(ending.error);
}

}  // namespace tactus::service
