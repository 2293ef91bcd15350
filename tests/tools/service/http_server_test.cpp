#include <list>

#include "api_fixture.hpp"
#include "support/error_message.hpp"
#include "tools/service/http/embedded_files.hpp"
#include "tools/service/http/routes.hpp"

namespace tactus::service {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kHealth = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
constexpr const char* kUpload = "POST /api/v1/arrays HTTP/1.1\r\nContent-Type: application/octet-stream\r\n";

class Http : public testing::Test, protected ApiFixture {
 protected:
  Http() { start(); }
  int status_for(const std::string& headers) const { return ask("GET", "/healthz", headers + "\r\n").status; }
};

TEST_F(Http, TellsHealthMetricsAndLists) {
  live.show<float>(1, 0, {1, 1}, {1});
  EXPECT_THAT(ask("GET", "/").body, HasSubstr("<title>Tactus</title>"));
  EXPECT_THAT(ask("GET", "/dashboard/openapi.json"), IsRefused(404, "no such file"));
  EXPECT_EQ(ask("GET", "/metrics", "Accept-Encoding: br, gzip\r\nRange: bytes=2-3\r\n").body,
            "tactus_up 1\n");
  EXPECT_EQ(get("scans").json()[0]["name"], "caf\uFFFD");
  EXPECT_EQ(get("devices?unused=1").json(), live.devices());
  EXPECT_EQ(get("alarms").json(), Json::array());
  EXPECT_EQ(get("jobs").json(), Json::array());
  EXPECT_THAT(get("scans/1").head, testing::AllOf(HasSubstr("nosniff"), HasSubstr("no-store")));
  for (const char* path : {"scans/2", "scans/1x", "scans/99999999999999999999", "scans/2/image"})
    EXPECT_THAT(get(path), IsRefused(404, "no such scan")) << path;
  EXPECT_THAT(get("scans/1/other"), IsRefused(404, "no such route"));
  EXPECT_THAT(ask("PUT", "/api/v1/jobs").head, HasSubstr("Allow: GET, POST"));
  EXPECT_FALSE(std::filesystem::exists(config.folder));

  EXPECT_EQ(exchange(kHealth).status, 200);
  live.break_down();
  EXPECT_THAT(exchange(kHealth), IsRefused(503, "GPU 0 has failed"));
}

TEST_F(Http, DescribesExactlyItsRoutes) {
  std::set<std::string> described;
  const Json paths = get("openapi.json").json()["paths"];
  for (const auto& [path, item] : paths.items()) {
    for (const auto& [method, operation] : item.items()) {
      if (method != "parameters") described.insert(fmt::format("{} {}", method, path));
    }
  }
  std::set<std::string> served;
  for (http::Route route : http::make_routes(config, live, *jobs, exports)) {
    for (char& letter : route.method) letter = std::tolower(letter);
    served.insert(route.method + " " + route.path);
  }
  EXPECT_EQ(described, served);
  const Json source = Json::parse(*http::embedded_file("openapi.json"));
  EXPECT_EQ(source["operations"].size(), served.size()) << "an operation has no route";
}

TEST_F(Http, ShowsTheLatestImage) {
  live.show<std::uint16_t>(1, 41, {3, 2}, {0, 257, 65535, 100 * 257, 0, 0});
  const Answer answer = get("scans/1/image");
  EXPECT_THAT(answer.head, HasSubstr("Tactus-Frame: 41"));
  EXPECT_EQ(read_png(answer.body, PNG_FORMAT_GRAY).size, (Extent{3, 2}));
  EXPECT_THAT(read_png(answer.body, PNG_FORMAT_GRAY).values, testing::ElementsAre(0, 1, 255, 100, 0, 0));

  live.show<float>(1, 42, {4, 1}, {NAN, -1, 1e-6, 2e-6});  // white is a tenth above the brightest
  EXPECT_THAT(read_png(get("scans/1/image").body, PNG_FORMAT_GRAY).values,
              testing::ElementsAre(0, 0, 116, 232));
  live.end_scan(2);
  EXPECT_THAT(get("scans/2/image"), IsRefused(409, "no image"));
}

TEST_F(Http, BinsALargeImageForThePage) {
  std::vector<float> ramp(1025 * 2);
  for (std::size_t pixel = 0; pixel < ramp.size(); ++pixel) ramp[pixel] = static_cast<float>(pixel % 1025);
  live.show<float>(1, 7, {1025, 2}, ramp);
  const Answer answer = get("scans/1/preview?shown=6");
  EXPECT_THAT(answer.head,
              testing::AllOf(HasSubstr("Tactus-Matrix: 341 2"), HasSubstr("Tactus-Range: 0 1021")));
  std::vector<std::uint16_t> greys(341 * 2);
  ASSERT_EQ(answer.body.size(), 2 * greys.size());
  std::memcpy(greys.data(), answer.body.data(), answer.body.size());
  for (std::size_t pixel = 0; pixel < greys.size(); ++pixel)
    ASSERT_NEAR(greys[pixel], (3.0 * (pixel % 341) + 1) / 1021 * 65535, 1) << pixel;

  EXPECT_EQ(get("scans/1/preview?shown=7").status, 204);
  EXPECT_THAT(get("scans/1/preview?series=-1"), IsRefused(400, "whole number"));
  EXPECT_THAT(get("scans/2/preview"), IsRefused(404, "no such scan"));
}

TEST_F(Http, ChangesSettings) {
  live.show<float>(1, 0, {1, 1}, {1});
  const auto change = [&](const std::string& json) { return send_json("PATCH", "scans/1/settings", json); };
  EXPECT_EQ(change(R"({"gamma": 1.5, "window": [0.5, 1]})").json()["settings"],
            Json({{"gamma", "1.5"}, {"window", "0.5,1"}}));
  EXPECT_THAT(change(R"({"matrix": 8})"), IsRefused(400, "cannot change"));
  EXPECT_THAT(change(R"({"gamma": {}, "lut": [[1]]})"), IsRefused(400, "must be a text"));
  EXPECT_THAT(change("[]"), IsRefused(400, "must be an object"));
  EXPECT_THAT(change("{\"a\": \"\xff\"}"), IsRefused(400, "not valid JSON"));
  EXPECT_THAT(change(std::string(100'000, '[')), IsRefused(400, "nested"));
  EXPECT_THAT(change(std::string(2 << 20, ' ')), IsRefused(413, "limit"));
  EXPECT_THAT(ask("PATCH", "/api/v1/scans/1/settings", "Content-Type: text/plain\r\n", "{}"),
              IsRefused(415, "application/json"));
  live.end_scan(1);
  EXPECT_THAT(change("{}"), IsRefused(409, "not running"));
}

TEST_F(Http, NeedsItsTokenForAllButHealthAndThePagesOwnFiles) {
  start("0123456789abcdef");
  const std::map<std::string, int> open{{"/healthz", 200}, {"/", 200}, {"/dashboard/{id}", 404}};
  for (const http::Route& route : http::make_routes(config, live, *jobs, exports)) {
    EXPECT_EQ(ask(route.method, route.path).status, open.contains(route.path) ? open.at(route.path) : 401)
        << route.path;
  }
  const auto with = [&](const std::string& value) {
    return ask("GET", "/metrics", "Authorization: " + value + "\r\n");
  };
  EXPECT_EQ(with("Bearer 0123456789abcdef").status, 200);
  for (const char* wrong : {"Bearer", "Bearer 0123456789abcde", "Bearer 0123456789abcdeg",
                            "Bearer 0123456789abcdef0123456789abcdef", "Basic 0123456789abcdef"})
    EXPECT_THAT(with(wrong), IsRefused(401, "token")) << wrong;
}

TEST_F(Http, ChecksHostAndOrigin) {
  config.hosts = {"Tactus.example"};
  start();
  for (const char* host : {"localhost:80", "127.0.0.1", "[::1]:8080", "tactus.EXAMPLE:1"})
    EXPECT_EQ(status_for(std::string("Host: ") + host), 200) << host;
  for (const char* host : {"other.example", "localhost.example", "127.0.0.1.example", "192.0.2.1",
                           "localhost:1\r\nHost: other.example"})
    EXPECT_EQ(status_for(std::string("Host: ") + host), 403) << host;
  EXPECT_EQ(status_for("Host: localhost:80\r\nOrigin: http://localhost:80"), 200);
  for (const char* origin : {"http://localhost:81", "null", "http://other.example"})
    EXPECT_EQ(status_for(std::string("Host: localhost:80\r\nOrigin: ") + origin), 403) << origin;

  start("0123456789abcdef");
  EXPECT_EQ(status_for("Host: 192.0.2.1:8080"), 200);
  EXPECT_EQ(status_for("Host: other.example"), 403);
}

TEST_F(Http, RefusesBodiesBeforeReadingThem) {
  const auto announce = [&](const std::string& headers) { return exchange(kUpload + headers + "\r\n\r\n"); };
  EXPECT_THAT(announce("Transfer-Encoding: chunked"), IsRefused(411, "Content-Length"));
  EXPECT_THAT(announce("Content-Length: 9\r\nContent-Encoding: gzip"), IsRefused(415, "compressed"));
  EXPECT_THAT(announce("Content-Length: -1"), IsRefused(400, "Content-Length"));
  EXPECT_THAT(announce("Content-Length: 1\r\nContent-Length: 2"), IsRefused(400, "Content-Length"));
  EXPECT_THAT(announce("Content-Length: 18446744073709551615\r\nExpect: 100-continue"),
              IsRefused(413, "upload_mib"));
  EXPECT_THAT(announce("Cookie: " + std::string(1 << 20, 'a')),
              IsRefused(400, "headers are above the limit"));
  EXPECT_THAT(exchange("hello\r\n\r\n"), IsRefused(400, "HTTP"));
  EXPECT_FALSE(std::filesystem::exists(config.folder));

  const Socket client(server->port());
  client.write(
      fmt::format("POST /nowhere HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", std::strlen(kHealth), kHealth));
  EXPECT_THAT(client.read().head, HasSubstr("Connection: close"));
  EXPECT_EQ(client.read().status, 0) << "the body was taken for a request";
}

TEST_F(Http, InvitesABodyAndKeepsTheConnection) {
  const Socket client(server->port());
  client.write(std::string(kUpload) + "Content-Length: 4\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(client.read().status, 100);
  client.write(std::string("abcd") + kHealth);
  const Answer answer = client.read();
  EXPECT_EQ(answer.json()["bytes"], 4);
  EXPECT_THAT(answer.head, Not(HasSubstr("close")));
  EXPECT_EQ(client.read().body, "ok\n");
}

TEST_F(Http, DecodesTheAddress) {
  live.show<float>(1, 7, {1, 1}, {1});
  EXPECT_EQ(get("sc%61ns/%31/preview?&unused&other=%&%73hown=%37&shown=6").status, 204);
  EXPECT_THAT(get("scans/1/preview?shown=%3"), IsRefused(400, "whole number"));
  EXPECT_THAT(get("scans/%2531"), IsRefused(404, "no such scan"));
}

TEST_F(Http, AnswersHeadWithoutABodyAndClosesWhenAsked) {
  for (const std::string ending : {"HTTP/1.0\r\n\r\n", "HTTP/1.1\r\nConnection: close\r\n\r\n"}) {
    const Socket client(server->port());
    client.write("HEAD /healthz " + ending);
    const Answer answer = client.read();
    EXPECT_THAT(answer.head, testing::AllOf(HasSubstr("200 OK"), HasSubstr("Connection: close")));
    EXPECT_EQ(answer.body, std::string(3, '\0')) << "it has the length of the body, and none of its bytes";
  }
}

TEST_F(Http, AnswersBesideStalledClientsAndStopsAtOnce) {
  config.limits.connections = 4;
  start();
  std::list<Socket> stalled;
  for (int count = 0; count < 4; ++count) {
    stalled.emplace_back(server->port());
    stalled.emplace_back(server->port()).write("GET /heal");
    stalled.emplace_back(server->port()).write(std::string(kUpload) + "Content-Length: 9\r\n\r\nabc");
  }
  const auto begin = std::chrono::steady_clock::now();
  EXPECT_EQ(exchange(kHealth).status, 200);
  stop();
  EXPECT_LT(std::chrono::steady_clock::now() - begin, 10s);
  EXPECT_TRUE(std::filesystem::is_empty(config.folder / "jobs/arrays"));
}

TEST_F(Http, DropsAClientThatTricklesItsHead) {
  config.limits.idle_seconds = 1;
  start();
  const Socket client(server->port());
  EXPECT_TRUE(eventually([&] { return !client.write("a"); }));
}

TEST_F(Http, SaysThatItsPortIsInUseAndTakesItAgainAfterARestart) {
  config.http_port = server->port();
  EXPECT_THAT(error_message([&] { HttpServer(config, "", live, *jobs, exports, log); }),
              HasSubstr(fmt::format("port {} is in use", config.http_port)));
  const Socket client(config.http_port);
  for (int restart = 0; restart < 20; ++restart) start();
  EXPECT_EQ(exchange(kHealth).status, 200);
}

}  // namespace
}  // namespace tactus::service
