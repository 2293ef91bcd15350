// What the service's HTTP clients send.
#include <sys/socket.h>

#include <algorithm>

#include "fuzz/parsers.hpp"
#include "fuzz/properties.hpp"
#include "support/fake_live_state.hpp"
#include "tools/jobs/job_kind.hpp"
#include "tools/service/http/connection.hpp"
#include "tools/service/http/router.hpp"
#include "tools/service/protocol_cache.hpp"

namespace tactus::fuzz {
namespace {

using namespace service;

struct SmallService {
  explicit SmallService(const std::filesystem::path& folder) {
    config.folder = folder;
    config.limits.storage_mib = 16;
    live.show(1, 7, {4, 2}, std::vector<std::uint16_t>{1, 2, 3, 4, 5, 6, 7, 8});
  }

  Config config;
  Log log;
  ProtocolCache protocol_cache{{}, log};
  FakeLiveState live;
};

/// Ids are random, so a request says "@1", "@2" and so on for arrays of 16 times as many bytes.
std::string with_arrays(std::string request, ArrayStore& arrays) {
  for (int number = 1; number <= 8; ++number) {
    const std::string name = fmt::format("@{}", number);
    if (request.find(name) == std::string::npos) continue;
    const std::string id =
        arrays.add(16 * number, [](std::span<char> bytes) { std::ranges::fill(bytes, 1); });
    for (std::size_t at = 0; (at = request.find(name, at)) != std::string::npos;)
      request.replace(at, name.size(), id);
  }
  return request;
}

}  // namespace

/// The bytes of a connection, which lies within this process.
bool take_http(std::string_view input, const std::filesystem::path& folder) {
  SmallService service(folder);
  sched::Scheduler scheduler({Device{}});
  JobRegistry jobs(service.config, service.protocol_cache, scheduler, service.live, service.log);
  ExportQueue exports(service.config, service.log, {});
  const http::Router router(service.config, "", service.live, jobs, exports, service.log);

  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "there is a socket");
  const io::Descriptor client(ends[0]);
  const io::Descriptor accepted(ends[1]);
  io::ConnectionLimit limit(1, 0);
  io::ConnectionLimit::Place place(limit);
  http::Connection connection({accepted.get(), "this process", place}, std::chrono::milliseconds(50));
  send(client.get(), input.data(), input.size(), MSG_NOSIGNAL);
  shutdown(client.get(), SHUT_WR);

  bool has_answered = false;
  bool has_failed = false;
  http::converse(connection, [&](const http::Request& request) {
    try {
      http::Reply reply = router.answer(request);
      has_answered |= reply.status < Status::kBadRequest;
      return reply;
    } catch (const ApiError&) {
      throw;
    } catch (const UsageError&) {
      throw;
    } catch (const std::exception&) {
      has_failed = true;
      throw;
    }
  });
  require(!has_failed, "no request makes the service fail");
  std::string start(9, '\0');
  require(recv(client.get(), start.data(), start.size(), 0) <= 0 || start == "HTTP/1.1 ", "a reply is HTTP");
  return has_answered;
}

bool take_job(std::string_view input, const std::filesystem::path& folder) {
  SmallService service(folder);
  Quota quota(service.config.limits.storage_mib * io::kMebibyte);
  ArrayStore arrays(folder, quota);
  const tools::JobSources sources{
      .limits = tools::JobLimits::of(service.config.limits),
      .uploads = &arrays,
      .config = &service.config,
      .protocol_cache = &service.protocol_cache,
      .live = &service.live,
      .keep = [](const std::string& /*name*/, const auto& make) { return make(); },
      .job = [](const std::string& /*id*/) { return nullptr; }};
  return accepts([&] {
    Fields request(with_arrays(std::string(input), arrays));
    plan_job(request, sources);
  });
}

}  // namespace tactus::fuzz
