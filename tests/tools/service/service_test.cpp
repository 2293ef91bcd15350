// What only a service in this process can be made to do.
#include "tools/service/service.hpp"

#include <zmq.hpp>

#include "api_fixture.hpp"
#include "io/net/client_connection.hpp"
#include "support/free_port.hpp"
#include "tools/latency/histogram.hpp"
#include "tools/service/devices/device_pool.hpp"
#include "tools/simulate/workloads.hpp"

namespace tactus::service {
namespace {

using testing::HasSubstr;

/// The CPU's stream, until the device fails. Then it answers as a GPU's does after a fault.
class FailingProbe final : public Stream {
 public:
  explicit FailingProbe(const std::atomic<bool>& has_failed) : Stream(Device{}), has_failed_(has_failed) {}

  bool is_idle() override { return has_failed_ ? throw Error("an illegal memory access") : true; }

  void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
  void fill(void* /*memory*/, std::uint8_t /*value*/, std::size_t /*bytes*/) override {}
  void stamp(std::uint64_t* /*time_ns*/) override {}
  void when(const int* /*flag*/, const Work& /*body*/) override {}
  std::unique_ptr<Fence> create_fence() override { return nullptr; }

 private:
  std::unique_ptr<Recording> do_record(const Work& /*body*/) override { return nullptr; }
  Memory do_allocate(std::size_t /*bytes*/, Residence /*residence*/) override { return nullptr; }
  std::unique_ptr<Fft> do_plan_fft(int /*width*/, int /*height*/, int /*batch*/) override { return nullptr; }
  std::unique_ptr<Gemm> do_plan_gemm() override { return nullptr; }
  void do_synchronize() override {}

  const std::atomic<bool>& has_failed_;
};

class Scanner {
 public:
  explicit Scanner(const std::string& endpoint) {
    socket_.set(zmq::sockopt::rcvtimeo, 120'000);
    socket_.set(zmq::sockopt::linger, 0);
    socket_.connect(endpoint);
    std::string configuration;
    io::mrd::append_text(configuration, io::mrd::MessageId::kConfigurationText, R"({"protocol": null})");
    socket_.send(zmq::buffer(configuration));
  }

  void send_frame() {
    io::mrd::ImageHeader header{};
    header.data_type = io::mrd::PixelType::kUnsignedShort;
    header.matrix_size = {32, 32, 1};
    header.channels = 1;
    std::string frame;
    io::mrd::append_image(frame, header, {}, std::vector(2 * 32 * 32, std::byte{5}));
    socket_.send(zmq::buffer(frame));
  }

  /// A text, or else "image" or "close".
  std::string reply() {
    zmq::message_t bytes;
    if (!socket_.recv(bytes)) return "nothing";
    const io::mrd::Message message(bytes.to_string_view());
    if (message.id() == io::mrd::MessageId::kText) return std::string(message.text());
    return message.id() == io::mrd::MessageId::kImage ? "image" : "close";
  }

 private:
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::dealer};
};

TEST(Service, AFailedDeviceEndsItsScansAloneAndTurnsTheServiceUnhealthy) {
  const ScratchFolder scratch;
  Config config;
  config.devices = "cpu,cpu";
  config.ingest = fmt::format("tcp://127.0.0.1:{}", free_port());
  config.publish = fmt::format("tcp://127.0.0.1:{}", free_port());
  config.mrd_port = free_port();
  config.http_port = free_port();
  config.folder = scratch.path();
  std::array<std::atomic<bool>, 2> has_failed{};
  std::size_t probes = 0;
  const auto open = [&](const Device& device, Urgency urgency) -> std::unique_ptr<Stream> {
    if (urgency != Urgency::kNormal) return Stream::open(device, urgency);
    return std::make_unique<FailingProbe>(has_failed.at(probes++));
  };
  const Service service(config, {.open_stream = open});
  const auto health = [&] {
    const Socket client(config.http_port);
    client.write("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    return client.read();
  };
  std::array scanners{Scanner(config.ingest), Scanner(config.ingest)};
  for (Scanner& scanner : scanners) {
    scanner.send_frame();
    ASSERT_EQ(scanner.reply(), "image");
  }
  EXPECT_EQ(health().status, 200);
  EXPECT_THAT(health().head, testing::AllOf(HasSubstr("Tactus-Scans: 2"), HasSubstr("Tactus-Jobs: 0")));

  has_failed[0] = true;
  EXPECT_THAT(scanners[0].reply(), HasSubstr("has failed (an illegal memory access)"));
  EXPECT_EQ(scanners[0].reply(), "close");
  EXPECT_EQ(health().status, 503);
  EXPECT_FALSE(service.is_healthy());
  scanners[1].send_frame();
  EXPECT_EQ(scanners[1].reply(), "image");
  Scanner later(config.ingest);
  later.send_frame();
  EXPECT_EQ(later.reply(), "image");
}

TEST(DevicePool, AvoidsADeviceOfAnotherProgramWhileTheRestSuffice) {
  DevicePool device_pool({Device{}, Device{}}, {}, 4);
  protocols::Workload scan = tools::carm_workload(protocols::load_protocol("fluoro"), 64);
  const auto place = [&] {
    return device_pool.lend(scan.protocol, scan.scan, scan.frames.back())->placement.devices();
  };
  EXPECT_EQ(place(), std::vector{0});
  EXPECT_EQ(device_pool.note_shared({true, false}).size(), 0);
  EXPECT_EQ(place(), std::vector{1});
  scan.protocol.set("split", "2");
  EXPECT_EQ(place().size(), 2);
  scan.protocol.set("split", "1");
  device_pool.note_shared({true, true});
  const auto running = device_pool.lend(scan.protocol, scan.scan, scan.frames.back());
  EXPECT_EQ(device_pool.note_shared({true, true}).size(), 1);
  EXPECT_EQ(device_pool.note_shared({true, true}).size(), 0);
}

TEST(LatencyHistogram, QuantilesAreAtMostHalfAPercentTooHigh) {
  tools::LatencyHistogram histogram;
  for (int count = 0; count < 100'000; ++count) histogram.add(0.01 * count);
  for (const double share : {0.001, 0.5, 0.99, 0.999})
    EXPECT_NEAR(histogram.quantile_ms(share) / (1000 * share), 1.0025, 0.0026);
  histogram.add(1e12);
  EXPECT_EQ(histogram.quantile_ms(1), 1e12);
}

}  // namespace
}  // namespace tactus::service
