#include "tools/service/service.hpp"

#include <condition_variable>

#include "io/fail.hpp"
#include "io/net/tcp_link.hpp"
#include "io/pending_file.hpp"
#include "tools/service/http/http_server.hpp"
#include "tools/service/jobs/durable_file.hpp"
#include "tools/service/jobs/job_board.hpp"
#include "tools/service/keys.hpp"
#include "tools/service/session.hpp"
#include "tools/service/shared_gpus.hpp"
#include "tools/service/storage/disk_watch.hpp"
#include "tools/service/warm_up.hpp"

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
  Parts(Config config, const sched::SchedulerOptions& scheduling)
      : config_(checked(std::move(config))),
        keys_(config_.keys.empty() ? ServiceKeys{} : read_service_keys(config_.keys)),
        workshop_(select_devices(config_.devices), scheduling,
                  config_.limits.scans + config_.warm_ups.size()),
        board_(workshop_, log_, config_, [this](MetricsText& metrics) { write_metrics(metrics); }),
        publisher_(zmq_options(config_.publish, "--publish")),
        igtl_(open_igtl()),
        facilities_{config_,           log_,         drain_,     shelf_,
                    workshop_,         board_,       publisher_, igtl_.get(),
                    ending_recorders_, noise_store_, exports_,   jobs_} {}

  /// Apart from the constructor, so that a failure here still drains the clients that have come.
  void start() {
    warm_up_jobs(workshop_.scheduler());
    for (const WarmUp& warm_up : config_.warm_ups) warm_up_scan(warm_up, config_, shelf_, workshop_);
    board_.note_shared_devices(shared_gpus_.look());
    last_watched_ = sched::Clock::now();
    watchdog_ = std::jthread([this](const std::stop_token& stop) { watch_devices(stop); });
    jobs_.emplace(config_, shelf_, workshop_.scheduler(), board_, log_,
                  [this](const StoredJob& job) { exports_.add_result(job); });

    const io::LinkLimits limits = link_limits(config_);
    ingest_.emplace(zmq_options(config_.ingest, "--ingest"), limits,
                    [this](io::Link& link) { serve_client(facilities_, link, kZeroMq); });
    io::TcpOptions mrd = tcp_options(config_.mrd_address, config_.mrd_port, "--mrd-port");
    io::mrd::append_text(mrd.farewell, io::mrd::MessageId::kText,
                         fmt::format("ERROR the limit of {} connections is reached", limits.connections));
    io::mrd::append_close(mrd.farewell);
    mrd_.emplace(mrd, [this, limits](int socket) {
      io::TcpLink link(socket, limits.messages);
      serve_client(facilities_, link, kMrdOverTcp);
      link.flush([this] { return drain_.is_over(); });
    });
    http_.emplace(config_, keys_.token, board_, *jobs_, exports_, log_);
    log_.info("ready", {{"version", TACTUS_VERSION},
                        {"device", workshop_.devices().front().name},
                        {"ingest", config_.ingest},
                        {"publish", config_.publish},
                        {"mrd_port", std::int64_t{config_.mrd_port}},
                        {"http_port", std::int64_t{config_.http_port}},
                        {"folder", config_.folder.string()}});
  }

  /// Watching takes the locks of the devices, the scheduler and the scans.
  bool is_healthy() const {
    return sched::Clock::now() - last_watched_.load() < std::chrono::seconds(5) && board_.trouble().empty();
  }

  ~Parts() {  // NOLINT(bugprone-exception-escape): the log throws only without memory
    const bool was_ready = http_.has_value();
    if (was_ready) log_.info("draining");
    drain_.begin();
    http_.reset();
    mrd_.reset();
    ingest_.reset();
    jobs_.reset();  // after the scans, which may feed jobs
    if (was_ready) log_.info("stopped");
  }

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
    return {address, port,          flag, io::AllowList(config_.allow), link_limits(config_).connections,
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

  void watch_devices(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    const auto is_stopped = [&] { return stop.stop_requested(); };
    for (std::uint64_t round = 1; !sleep.wait_for(lock, stop, std::chrono::milliseconds(250), is_stopped);
         ++round) {
      if (round % 4 == 0) board_.note_shared_devices(shared_gpus_.look());
      board_.probe_devices();
      board_.trace_worst_frames();
      last_watched_ = sched::Clock::now();
    }
  }

  const Config config_;
  const ServiceKeys keys_;
  Log log_;
  Drain drain_;
  ProtocolShelf shelf_{config_.folder / "protocols", log_};
  Workshop workshop_;
  SharedGpus shared_gpus_{workshop_.scheduler().devices()};
  ScanBoard board_;
  DiskWatch disks_{config_, log_,
                   [this](const std::string& text) { board_.raise_alarm(AlarmKind::kDisk, {}, text); }};
  io::ZmqPublisher publisher_;
  std::unique_ptr<io::IgtlServer> igtl_;
  EndingRecorders ending_recorders_;
  NoiseStore noise_store_{config_.folder / "noise", config_.limits.noise_measurements, log_};
  ExportQueue exports_{config_, log_,
                       [this](const std::string& text) { board_.raise_alarm(AlarmKind::kExport, {}, text); }};
  std::optional<JobBoard> jobs_;
  const Facilities facilities_;
  std::atomic<sched::Time> last_watched_;
  std::jthread watchdog_;
  std::optional<io::ZmqIngest> ingest_;
  std::optional<io::TcpListener> mrd_;
  std::optional<HttpServer> http_;
};

Service::Service(Config config, const sched::SchedulerOptions& scheduling)
    : parts_(std::make_unique<Parts>(std::move(config), scheduling)) {
  parts_->start();
}

Service::~Service() = default;

bool Service::is_healthy() const { return parts_->is_healthy(); }

}  // namespace tactus::service
