#include "tools/service/log.hpp"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <nlohmann/json.hpp>

namespace tactus::service {

struct Log::Sink {
  static constexpr std::size_t kQueuedLines = 1024;

  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  std::shared_ptr<spdlog::logger> logger =
      std::make_shared<spdlog::async_logger>("tactus", std::make_shared<spdlog::sinks::stderr_sink_mt>(),
                                             writer, spdlog::async_overflow_policy::overrun_oldest);
};

Log::Log() : sink_(std::make_unique<Sink>()) {
  sink_->logger->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",%v)", spdlog::pattern_time_type::utc);
}

// The thread ends before the logger, since ThreadSanitizer cannot see libspdlog give up its shares of that.
Log::~Log() { sink_->writer.reset(); }

void Log::write(const char* level, std::string_view event, Fields fields) const {
  nlohmann::ordered_json line{{"level", level}, {"event", event}};
  for (const auto& field : fields)
    std::visit([&](const auto& value) { line[field.first] = value; }, field.second);
  const std::string text = line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  sink_->logger->log(spdlog::level::info, std::string_view(text).substr(1));  // the pattern opens the object
}

}  // namespace tactus::service
