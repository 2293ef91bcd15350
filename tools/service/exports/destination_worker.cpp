#include "tools/service/exports/destination_worker.hpp"

#include <algorithm>

#include "sched/job.hpp"
#include "tools/service/jobs/quietly.hpp"

namespace tactus::service {

DestinationWorker::DestinationWorker(const Destination& destination, ExportStore& store,
                                     std::mutex& converting, const Log& log, RaiseExportAlarm raise_alarm)
    : destination_(destination),
      store_(store),
      converting_(converting),
      log_(log),
      raise_alarm_(std::move(raise_alarm)),
      thread_([this](const std::stop_token& stop) { quietly([&] { run(stop); }); }) {}

std::string DestinationWorker::obstacle() const {
  const std::lock_guard lock(mutex_);
  return obstacle_;
}

void DestinationWorker::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

void DestinationWorker::run(const std::stop_token& stop) {
  constexpr std::chrono::seconds kShortestPause(1);
  constexpr std::chrono::seconds kLongestPause(60);
  for (std::chrono::seconds pause{};;) {
    const std::optional<ExportRecord> next = next_waiting();
    const std::string found = next ? attempt(*next, stop) : "";
    if (stop.stop_requested()) return;
    if (!found.empty() && obstacle().empty())
      raise_alarm_(fmt::format("results for {} wait in the queue: {}", destination_.name, found));
    pause = found.empty() ? std::chrono::seconds{} : std::clamp(2 * pause, kShortestPause, kLongestPause);
    std::unique_lock lock(mutex_);
    obstacle_ = found;
    woken_.wait_for(lock, stop, next ? pause : kLongestPause, [this] { return is_woken_; });
    is_woken_ = false;
    if (stop.stop_requested()) return;
  }
}

/// Exports take turns, so that one at which the PACS always breaks off blocks no other.
std::optional<ExportRecord> DestinationWorker::next_waiting() {
  const auto waits_here = [this](const Delivery& delivery) {
    return delivery.destination == destination_.name && delivery.state == DeliveryState::kWaiting;
  };
  std::optional<ExportRecord> next;
  std::map<std::string, std::uint64_t> waiting;
  store_.for_each([&](const KeptExport& kept) {
    if (kept.is_open || std::ranges::none_of(kept.record.deliveries, waits_here)) return;
    const std::uint64_t last = waiting[kept.record.id] = last_attempts_[kept.record.id];
    if (!next || last < waiting[next->id]) next = kept.record;
  });
  last_attempts_ = std::move(waiting);
  if (next) last_attempts_[next->id] = ++attempts_;
  return next;
}

std::string DestinationWorker::attempt(ExportRecord record, const std::stop_token& stop) {
  try {
    return send(record, record.delivery_to(destination_.name)->sent_files, stop);
  } catch (const sched::Cancelled&) {
    // It still waits on the disk.
  } catch (const std::exception& error) {
    give_up(record, DeliveryState::kFailed, {.text = error.what()});
  }
  return {};
}

std::string DestinationWorker::send(const ExportRecord& record, int first_file, const std::stop_token& stop) {
  using io::dicom::StoreResult;
  const std::vector<std::filesystem::path> files = files_of(record.id, stop);
  io::dicom::StoreClient client(destination_.peer, stop);
  for (int index = first_file; index < std::ssize(files); ++index) {
    const io::dicom::Receipt receipt = client.store(files[index]);
    if (receipt.result == StoreResult::kDeferred || receipt.result == StoreResult::kUnavailable)
      return receipt.text;
    if (receipt.result == StoreResult::kRefused) {
      give_up(record, DeliveryState::kRefused, receipt);
      return {};
    }
    ++confirmed_files_;
    const bool is_kept = update(record.id, [&](Delivery& delivery) {
      delivery.sent_files = index + 1;
      if (receipt.text.empty()) return;
      delivery.text = receipt.text;
      delivery.comment = receipt.comment;
    });
    if (!is_kept) return {};
    if (stop.stop_requested()) throw sched::Cancelled();
  }
  update(record.id, [](Delivery& delivery) { delivery.state = DeliveryState::kSent; });
  log_.info("export_sent",
            {{"export", record.id}, {"destination", destination_.name}, {"files", std::ssize(files)}});
  return {};
}

std::vector<std::filesystem::path> DestinationWorker::files_of(const std::string& id,
                                                               const std::stop_token& stop) {
  const ExportFolder& folder = store_.folder();
  std::vector<std::filesystem::path> files = folder.dicom_files(id);
  bool is_whole = true;
  if (files.empty()) {
    const std::lock_guard one_at_a_time(converting_);
    if (folder.dicom_files(id).empty()) is_whole = folder.make_dicom_files(id, stop);
    files = folder.dicom_files(id);
  }
  const std::optional<KeptExport> known = store_.find(id);
  if (!known) {  // deleted meanwhile
    store_.remove(id);
    throw sched::Cancelled();
  }
  if (known->record.files > std::ssize(files)) throw Error("some of its DICOM files are missing");
  if (known->record.files == std::ssize(files) && is_whole) return files;
  store_.edit(id, [&, size_bytes = folder.size_bytes(id)](KeptExport& kept) {
    kept.record.files = static_cast<int>(files.size());
    kept.size_bytes = size_bytes;
    if (!is_whole && kept.record.note.empty()) kept.record.note = "the service stopped before the scan's end";
  });
  update(id, [](Delivery& /*unchanged*/) {});
  return files;
}

void DestinationWorker::give_up(const ExportRecord& record, DeliveryState state,
                                const io::dicom::Receipt& receipt) {
  const bool is_kept = update(record.id, [&](Delivery& delivery) {
    delivery.state = state;
    delivery.text = receipt.text;
    delivery.comment = receipt.comment;
  });
  if (is_kept)
    raise_alarm_(fmt::format("{} is not stored in {}: {}", record.title(), destination_.name, receipt.text));
}

bool DestinationWorker::update(const std::string& id, const std::function<void(Delivery&)>& change) {
  try {
    return store_.update(id, [&](KeptExport& kept) { change(*kept.record.delivery_to(destination_.name)); });
  } catch (const std::exception& error) {  // at worst, it is sent again after a restart
    log_.error("export_not_saved", {{"export", id}, {"error", error.what()}});
    return true;
  }
}

}  // namespace tactus::service
