// Times the tutorial's protocols beside the same kernels launched by hand. Give it the tutorial's folder.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "hand_launches.hpp"
#include "protocols/scan/scan.hpp"
#include "sched/time.hpp"

namespace tactus::peer {
namespace {

constexpr Extent kMatrix{512, 512};
constexpr int kRuns = 101;

void compare(Stream& stream, const protocols::Protocol& protocol,
             const std::function<std::function<void()>(const Images&, Launching)>& by_hand) {
  const HostBuffer<float> input(stream, kMatrix.area());
  const HostBuffer<float> output(stream, kMatrix.area());
  std::generate_n(input.data(), input.size(),
                  [random = std::mt19937()]() mutable { return std::generate_canonical<float, 24>(random); });
  io::ScanDescription description;
  description.matrix_x = kMatrix.width;
  description.matrix_y = kMatrix.height;
  description.detector.emplace();
  io::DetectorFrame frame;
  frame.counts = std::vector(input.data(), input.data() + input.size());
  protocols::FrameSlot slot;
  protocols::Scan scan(stream, protocol, description);
  scan.load(frame, slot);

  const Images images{kMatrix, input.data(), output.data()};
  const std::array<std::function<void()>, 3> ways{by_hand(images, Launching::kOneByOne),
                                                  by_hand(images, Launching::kAsGraph), [&] {
                                                    scan.start(slot);
                                                    slot.await();
                                                  }};
  std::array<std::vector<double>, 3> ms;
  for (int run = 0; run < 3 * kRuns; ++run) {
    const sched::Time began = sched::Clock::now();
    ways[run % 3]();
    ms[run % 3].push_back(sched::to_ms(sched::Clock::now() - began));
  }
  for (std::vector<double>& times : ms) std::ranges::sort(times);
  float difference = 0;
  for (int pixel = 0; pixel < kMatrix.area(); ++pixel)
    difference = std::max(difference, std::abs(slot.image.pixels[pixel] - output.data()[pixel]));
  const auto median = [&](int way) { return ms[way][kRuns / 2]; };
  fmt::print(
      "{}: one by one {:.3f} ms, as a graph {:.3f}, as a protocol {:.3f}, which is {:+.1f}%; the images "
      "differ by {:.1e}\n",
      protocol.description, median(0), median(1), median(2),
      100 * (median(2) / std::min(median(0), median(1)) - 1), difference);
}

void run(const std::filesystem::path& tutorial) {
  const auto stream = Stream::open(select_devices("0").front());
  protocols::Protocol box = protocols::load_protocol(tutorial / "box.toml");
  box.set("radius", "10");
  box.set("iterations", "100");
  compare(*stream, box,
          [](const Images& images, Launching launching) { return box_filter(images, 10, 100, launching); });
  protocols::Protocol cg = protocols::load_protocol(tutorial / "cg.toml");
  cg.set("weight", "100");
  cg.set("tolerance", "1e-5");
  compare(*stream, cg, [](const Images& images, Launching launching) {
    return conjugate_gradients(images, 100, 1e-5, launching);
  });
}

}  // namespace
}  // namespace tactus::peer

int main(int argc, char** argv) {
  try {
    tactus::peer::run(argc > 1 ? argv[1] : "docs/tutorial");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
