#include "tools/service/service.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "io/fail.hpp"
#include "io/net/tcp_link.hpp"
#include "io/system/pending_file.hpp"
#include "tools/service/devices/health_watch.hpp"
#include "tools/service/devices/shared_gpus.hpp"
#include "tools/service/http/http_server.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/jobs/job_registry.hpp"
#include "tools/service/keys.hpp"
#include "tools/service/scans/warm_up.hpp"
#include "tools/service/session.hpp"
#include "tools/service/storage/disk_watch.hpp"

namespace tactus::service {
namespace {

bool is_local(const char* key, const std::string& address) {
  const auto parsed = io::IpAddress::parse(address);
  if (!parsed)
    io::fail<UsageError>("{} cannot be {:?}; give an IP address such as 127.0.0.1 or 0.0.0.0", key, address);
  return parsed->is_loopback();
}

Config checked(Config config) {
  const auto need_keys = [&](bool is_local, const std::string& what) {
    if (is_local || !config.keys.empty()) return;
    io::fail<UsageError>(
        "other machines can reach {}, which needs keys; make them with `tactus keys DIR`, and add --keys DIR",
        what);
  };
  const auto need_allow_list = [&](const char* key, const std::string& address) {
    if (is_local(key, address) || !config.allow.empty()) return;
    io::fail<UsageError>("other machines can reach {} {}; say which may with --allow ADDRESS", key, address);
  };
  need_keys(io::is_local_endpoint(config.ingest), config.ingest);
  need_keys(io::is_local_endpoint(config.publish), config.publish);
  need_keys(is_local("http_address", config.http_address), "http_address " + config.http_address);
  need_allow_list("mrd_address", config.mrd_address);
  if (config.igtl_port) need_allow_list("igtl_address", config.igtl_address);

  if (config.devices.empty()) config.devices = list_free_gpus();
  const std::vector<Device> devices = select_devices(config.devices);
  if (!config.busy_poll)
    config.busy_poll = std::thread::hardware_concurrency() >= kCoresForBusyPolling &&
                       std::all_of(devices.begin(), devices.end(), std::mem_fn(&Device::is_gpu));

  if (!config.record.empty()) {
    make_private_folder(config.record);
    io::check_writable(config.record / "scan.mrd");
  }
  return config;
}

}  // namespace

class Service::Parts {
 public:
  Parts(Config config, const sched::SchedulerOptions& scheduling, const HealthLimits& limits,
        std::function<void(const std::string&)> note_device_failure)
      : config_(checked(std::move(config))),
        note_device_failure_(std::move(note_device_failure)),
        keys_(config_.keys.empty() ? ServiceKeys{} : read_service_keys(config_.keys)),
        device_pool_(select_devices(config_.devices), scheduling,
                     config_.limits.scans + config_.warm_ups.size(), limits.device_stall),
        registry_(device_pool_, log_, config_, [this](MetricsText& metrics) { write_metrics(metrics); }),
        publisher_(zmq_options(config_.publish, "--publish")),
        igtl_(open_igtl()),
        service_{config_,           log_,         drain_,     protocol_cache_,
                 device_pool_,      registry_,    publisher_, igtl_.get(),
                 ending_recorders_, noise_store_, exports_,   jobs_},
        health_(device_pool_, registry_, limits,
                [this](int device, const std::string& cause) { fail_device(device, cause); }) {}

  /// Apart from the constructor, so that a failure here still drains the clients that have come.
  void start() {
    tools::warm_up_jobs(device_pool_.scheduler());
    for (const WarmUp& warm_up : config_.warm_ups)
      warm_up_scan(warm_up, config_, protocol_cache_, device_pool_);
    registry_.note_shared_devices(shared_gpus_.look());
    last_watched_ = sched::Clock::now();
    housekeeper_ = std::jthread([this](const std::stop_token& stop) { keep_house(stop); });
    {
      const std::lock_guard lock(jobs_mutex_);
      jobs_.emplace(
          config_, protocol_cache_, device_pool_.scheduler(), registry_, log_,
          [this](const StoredJob& job) { exports_.add_result(job); }, [this] { return has_failed_device(); });
      has_jobs_ = true;
    }

    const io::LinkLimits limits = link_limits(config_);
    ingest_.emplace(zmq_options(config_.ingest, "--ingest"), limits,
                    [this](io::Link& link) { serve_client(service_, health_, link, kZeroMq); });
    io::TcpOptions mrd = tcp_options(config_.mrd_address, config_.mrd_port, "--mrd-port");
    io::mrd::append_text(mrd.farewell, io::mrd::MessageId::kText,
                         "ERROR " + io::limit_of_connections_text(limits.connections));
    io::mrd::append_close(mrd.farewell);
    mrd_.emplace(mrd, [this, limits](const io::AcceptedClient& client) {
      io::TcpLink link(client, limits.messages);
      serve_client(service_, health_, link, kMrdOverTcp);
    });
    http_.emplace(config_, keys_.token, registry_, *jobs_, exports_, log_);
    log_.info("ready", {{"version", TACTUS_VERSION},
                        {"device", device_pool_.devices().front().name},
                        {"ingest", config_.ingest},
                        {"publish", config_.publish},
                        {"mrd_port", std::int64_t{config_.mrd_port}},
                        {"http_port", std::int64_t{config_.http_port}},
                        {"folder", config_.folder.string()}});
  }

  bool is_healthy() const { return health_.are_frames_moving() && registry_.trouble().empty(); }

  bool is_alive() const {
    if (!health_.damage().empty()) return health_.are_frames_moving() && health_.has_running_scans();
    // Keeping house takes the locks of the driver, the scheduler and the scans.
    return is_healthy() && sched::Clock::now() - last_watched_.load() < std::chrono::seconds(5);
  }

  HealthWatch& health() { return health_; }
  void note_restart() const { log_.warning("restarting", {{"cause", health_.damage()}}); }
  void write_out_recordings() { ending_recorders_.finish_all(); }

  void drain() {
    const bool was_ready = http_.has_value();
    if (was_ready) log_.info("draining");
    drain_.begin();
    http_.reset();
    mrd_.reset();
    ingest_.reset();
    {
      const std::lock_guard lock(jobs_mutex_);
      has_jobs_ = false;
    }
    jobs_.reset();  // after the scans, which may feed jobs
    if (was_ready) log_.info("stopped");
  }

  ~Parts() { drain(); }  // NOLINT(bugprone-exception-escape): the log throws only without memory

 private:
  io::NoteRefusal note_refusal() const {
    return [this](const std::string& peer, const std::string& cause) {
      log_.warning("client_refused", {{"peer", peer}, {"cause", cause}});
    };
  }

  io::ZmqOptions zmq_options(const std::string& endpoint, const char* flag) const {
    io::ZmqOptions options{endpoint, flag, {}, note_refusal()};
    if (!config_.keys.empty()) options.keys = {keys_.secret_key, keys_.client_keys};
    return options;
  }

  io::TcpOptions tcp_options(const std::string& address, int port, const char* flag) const {
    const io::LinkLimits limits = link_limits(config_);
    return {
        address, port,          flag, io::AllowList(config_.allow), limits.connections, limits.memory_bytes,
        {},      note_refusal()};
  }

  std::unique_ptr<io::IgtlServer> open_igtl() const {
    if (!config_.igtl_port) return nullptr;
    return std::make_unique<io::IgtlServer>(
        tcp_options(config_.igtl_address, *config_.igtl_port, "--igtl-port"));
  }

  void write_metrics(MetricsText& metrics) const {
    metrics.family("jobs", "gauge", "Stored background jobs.");
    for (const auto& [state, count] : jobs_->counts())
      metrics.sample(count, fmt::format(R"(state="{}")", state));
    exports_.write_metrics(metrics);
    disks_.write_metrics(metrics);
  }

  bool has_failed_device() {
    registry_.probe_devices();
    return std::ranges::any_of(device_pool_.devices(),
                               [](const DevicePool::DeviceState& device) { return !device.failure.empty(); });
  }

  void fail_device(int device, const std::string& cause) {
    if (note_device_failure_) note_device_failure_(cause);
    const std::lock_guard lock(jobs_mutex_);
    if (has_jobs_) jobs_->fail_suspects(device, cause);
  }

  void keep_house(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    const auto is_stopped = [&] { return stop.stop_requested(); };
    for (std::uint64_t round = 1; !sleep.wait_for(lock, stop, std::chrono::milliseconds(250), is_stopped);
         ++round) {
      if (round % 4 == 0) registry_.note_shared_devices(shared_gpus_.look());
      registry_.trace_worst_frames();
      last_watched_ = sched::Clock::now();
    }
  }

  const Config config_;
  const std::function<void(const std::string&)> note_device_failure_;
  const ServiceKeys keys_;
  Log log_;
  Drain drain_;
  ProtocolCache protocol_cache_{config_.folder / "protocols", log_};
  DevicePool device_pool_;
  SharedGpus shared_gpus_{device_pool_.scheduler().devices()};
  ScanRegistry registry_;
  DiskWatch disks_{config_, log_,
                   [this](const std::string& text) { registry_.raise_alarm(AlarmKind::kDisk, {}, text); }};
  io::ZmqPublisher publisher_;
  std::unique_ptr<io::IgtlServer> igtl_;
  EndingRecorders ending_recorders_;
  NoiseStore noise_store_{config_.folder / "noise", config_.limits.noise_measurements, log_};
  ExportQueue exports_{config_, log_, [this](const std::string& text) {
                         registry_.raise_alarm(AlarmKind::kExport, {}, text);
                       }};
  std::optional<JobRegistry> jobs_;
  std::mutex jobs_mutex_;
  bool has_jobs_ = false;  ///< for the health watch, which outlasts them
  const ServiceContext service_;
  HealthWatch health_;
  std::atomic<sched::Time> last_watched_;
  std::jthread housekeeper_;
  std::optional<io::ZmqIngest> ingest_;
  std::optional<io::TcpListener> mrd_;
  std::optional<HttpServer> http_;
};

Service::Service(Config config, const sched::SchedulerOptions& scheduling, const HealthLimits& limits,
                 std::function<void(const std::string&)> note_device_failure)
    : parts_(std::make_unique<Parts>(std::move(config), scheduling, limits, std::move(note_device_failure))) {
  parts_->start();
}

Service::~Service() = default;

bool Service::is_healthy() const { return parts_->is_healthy(); }

bool Service::is_alive() const { return parts_->is_alive(); }

bool Service::is_damaged() const { return !parts_->health().damage().empty(); }

bool Service::has_running_scans() const { return parts_->health().has_running_scans(); }

void Service::note_restart() const { parts_->note_restart(); }

void Service::drain() { parts_->drain(); }

void Service::give_up_scans() {
  parts_->health().give_up_scans({"the service is shutting down", Failure::kRestart});
}

void Service::write_out_recordings() { parts_->write_out_recordings(); }

}  // namespace tactus::service
