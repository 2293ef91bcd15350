#pragma once

#include "io/net/thread_group.hpp"
#include "io/scan.hpp"
#include "tools/service/exports/destination_worker.hpp"
#include "tools/service/exports/image_spool.hpp"
#include "tools/service/metrics.hpp"

namespace tactus::service {

class StoredJob;

/// Keeps results for the configuration's destinations, and sends them. Any thread may call it. The JSON is
/// that of the OpenAPI file; refusals are ApiErrors and UsageErrors. See docs/pacs.md.
class ExportQueue {
 public:
  /// Takes up what is stored. Throws an Error if its folder cannot be used.
  ExportQueue(const Config& config, const Log& log, RaiseExportAlarm raise_alarm);
  /// Breaks off the transfers, which begin again after a restart.
  ~ExportQueue();

  /// Returns null without destinations. It does not wait for the disk.
  std::unique_ptr<ImageSpool> begin_scan(ScanId id, const std::string& name, const io::ScanDescription& scan,
                                         std::optional<double> period_ms);
  /// Returns texts for the client of a running scan.
  std::vector<std::string> warnings(const ImageSpool& spool) const;
  /// Returns texts for the scan's client, with those warnings.
  std::vector<std::string> end_scan(std::unique_ptr<ImageSpool> spool, bool has_failed);
  /// Call it when a job's result is stored, before the job ends. A failure raises an alarm.
  void add_result(const StoredJob& job);

  Json destinations() const;
  Json echo(const std::string& destination);
  /// Lists all exports, oldest first.
  Json list() const;
  /// Lists the latest of those that are owed and of the others, newest first.
  Json list_recent() const;
  Json describe(const std::string& id) const;
  /// Returns the export, once the request is safe on disk.
  Json send(const std::string& request, const LiveState& live);
  void remove(const std::string& id);
  void write_metrics(MetricsText& metrics) const;

 private:
  ExportRecord new_record(std::string id, const std::string& kind, const io::Study& study) const;
  void add_volume(const StoredJob& job);
  /// Hands an export to the workers, once its source is whole on the disk.
  void release(const std::string& id);
  void report_stored_troubles();
  void expire_regularly(const std::stop_token& stop);
  DestinationWorker& worker_for(const std::string& destination);
  KeptExport find(const std::string& id) const;
  std::string export_of_scan(ScanId scan, const LiveState& live) const;

  const Config& config_;
  const Log& log_;
  const RaiseExportAlarm raise_alarm_;
  ExportStore store_;
  std::mutex converting_;
  std::list<DestinationWorker> workers_;
  std::jthread expirer_;
  std::mutex ending_mutex_;
  io::ThreadGroup ending_scans_;  // the last member, so that these end first
};

}  // namespace tactus::service
