// The stages that undo what an X-ray detector did.
#include "tools/selftest/cases.hpp"
#include "tools/selftest/exact_image.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

using io::Exposure;

constexpr Extent kDetector{83, 71};

/// A detector without noise.
template <class Count>
class Panel {
 public:
  explicit Panel(const std::function<bool(int, int)>& is_dead)
      : gains_(ExactImage::of(
            kDetector, [&](int x, int y) { return is_dead(x, y) ? 0 : random_.real(32000, 48000); })) {}

  std::vector<Count> counts(const ExactImage& transmission, double warming_k = 0, double drift = 0) const {
    const std::vector<float> values = ExactImage::of(kDetector, [&](int x, int y) {
                                        return std::round(gains_(x, y) * transmission(x, y) + offsets_(x, y) +
                                                          slopes_(x, y) * warming_k + drift);
                                      }).floats();
    return {values.begin(), values.end()};
  }

  void calibrate(XrayRun& run) const {
    for (const float warming_k : {-8.0F, 0.0F, 8.0F})
      run.add(counts(uniform(0), warming_k), Exposure::kDark, 30 + warming_k);
    run.add(counts(uniform(1), 2), Exposure::kFlat, 32);
  }

 private:
  static ExactImage uniform(double value) {
    return ExactImage::of(kDetector, [=](int, int) { return value; });
  }

  Random random_;
  ExactImage gains_;
  ExactImage offsets_{kDetector, random_.reals(kDetector.area(), 900, 1100)};
  ExactImage slopes_{kDetector, random_.reals(kDetector.area(), 20, 60)};
};

template <class Count>
double offset_and_gain(Stream& stream) {
  const Panel<Count> panel([](int, int) { return false; });
  const ExactImage truth(kDetector, Random().reals(kDetector.area(), 0.4, 0.5));
  double error = 0;
  for (const char* protocol : {"xray-correct", "xray-denoise"}) {  // a first frame's average is that frame
    XrayRun run(
        stream, kDetector, protocol,
        protocol == std::string("xray-correct") ? Assignments{} : Assignments{{"smoothing_sigmas", "0"}});
    panel.calibrate(run);
    error = worse(error, truth.deviation_of(run.add(panel.counts(truth, 5), Exposure::kImage, 35)));
  }
  return error;
}

template <class Count>
double drift(Stream& stream) {
  const Panel<Count> panel([](int x, int) { return x >= kDetector.width - 4; });
  const ExactImage truth = ExactImage::of(kDetector, [](int, int y) { return 0.3 + 0.002 * y; });
  XrayRun run(stream, kDetector, "xray-correct", {{"shielded_columns", "-4"}});
  panel.calibrate(run);
  return truth.deviation_of(run.add(panel.counts(truth, 3, 400), Exposure::kImage, 33));
}

/// The greatest error, as a share of the contrast of a wire that runs through lines, a band, a cluster and
/// single pixels.
template <class Count>
double defects(Stream& stream) {
  const auto is_dead = [](int x, int y) {
    return x == 30 || y == 25 || (y >= 44 && y <= 46) || std::max(std::abs(x - 50), std::abs(y - 35)) <= 1 ||
           (x % 8 == 3 && y % 7 == 1);
  };
  const Panel<Count> panel(is_dead);
  double error = 0;
  for (const auto& [dx, dy] : {std::pair(1, 0), {0, 1}, {1, 1}, {1, -1}, {2, 1}, {-1, 2}, {2, 3}}) {
    const ExactImage truth = ExactImage::of(kDetector, [step_x = dx, step_y = dy](int x, int y) {
      const double distance = ((x - 50) * step_y - (y - 35) * step_x) / std::hypot(step_x, step_y);
      return 0.5 - 0.2 * std::exp(-distance * distance) + 0.0002 * (x + y);
    });
    XrayRun run(stream, kDetector, "xray-correct");
    panel.calibrate(run);
    const std::vector<float> image = run.add(panel.counts(truth));
    // At the border, a wire that leaves through a dead line has no other end.
    for (int y = 4; y < kDetector.height - 4; ++y) {
      for (int x = 4; x < kDetector.width - 4; ++x)
        error = worse(error, std::abs(image[y * kDetector.width + x] - truth(x, y)) / 0.2);
    }
  }
  return error;
}

/// A frame is the sum of all earlier ones, each weighted by the response to a single flash.
double lag(Stream& stream, const std::string& setting) {
  const std::vector<double> terms = protocols::parse_numbers(setting);
  const auto response = [&](int age) {
    double sum = age == 0 ? 1 : 0;
    for (std::size_t term = 0; term < terms.size(); term += 2) {
      const double decay = std::exp(-1 / terms[term + 1]);
      sum += age == 0 ? -terms[term] : terms[term] * (1 - decay) * std::pow(decay, age - 1);
    }
    return sum;
  };
  // The dim frames have neither detail nor quantum noise, and would count as blank.
  XrayRun run(stream, kDetector, "xray-correct", {{"lag", setting}, {"blank_below", "0"}});
  Random random;
  std::vector<ExactImage> truths;
  double error = 0;
  for (int index = 0; index < 8; ++index) {
    const float level = index % 3 == 0 ? 1 : 0.1F;
    truths.emplace_back(kDetector, random.reals(kDetector.area(), 0.8F * level, level));
    const ExactImage measured = ExactImage::of(kDetector, [&](int x, int y) {
      double sum = 0;
      for (int age = 0; age <= index; ++age) sum += response(age) * truths[index - age](x, y);
      return sum;
    });
    error = worse(error, truths.back().deviation_of(run.add(measured.floats())));
  }
  return error;
}

double geometry(Stream& stream) {
  const std::vector<float> pixels = Random().reals(kDetector.area());
  const ExactImage input(kDetector, pixels);
  const ExactImage binned = ExactImage::of({20, 15}, [&](int x, int y) {
    double sum = 0;
    for (int i = 0; i < 9; ++i) sum += input(5 + 3 * x + i % 3, 7 + 3 * y + i / 3);
    return sum / 9;
  });
  double error = 0;
  for (const std::string flip : {"off", "horizontal", "vertical", "both"}) {
    ExactImage expected = ExactImage::of(binned.matrix(), [&](int x, int y) {
      return binned(flip == "horizontal" || flip == "both" ? 19 - x : x,
                    flip == "vertical" || flip == "both" ? 14 - y : y);
    });
    for (const char* turn : {"0", "90", "180", "270"}) {
      XrayRun run(stream, kDetector, "xray-correct",
                  {{"crop", "5,7,61,47"}, {"binning", "3"}, {"flip", flip}, {"turn", turn}});
      error = worse(error, expected.deviation_of(run.add(pixels)));
      const Extent matrix = expected.matrix();
      if (run.last_image().width != matrix.width) return NAN;
      // Clockwise, the left column becomes the top row.
      expected = ExactImage::of({matrix.height, matrix.width},
                                [&](int x, int y) { return expected(y, matrix.height - 1 - x); });
    }
  }
  return error;
}

/// Against the Gaussian noise that went in.
double noise_estimate(Stream& stream) {
  constexpr Extent kLarge{256, 256};
  constexpr double kNoise = 0.02;
  std::mt19937 engine(1);
  std::normal_distribution<double> normal;
  XrayRun run(stream, kLarge, "xray-correct");
  run.add(ExactImage::of(kLarge, [&](int x, int) {
            const double transmission = 0.1 + 0.003 * x;
            return transmission + kNoise * std::sqrt(transmission) * normal(engine);
          }).floats());
  return std::abs(run.finding<double>("noise") / kNoise - 1);
}

}  // namespace

void add_detector_cases(SelftestCases& cases) {
  const auto add_for_both_types = [&](const std::string& name, double tolerance, auto of_integers,
                                      auto of_floats) {
    cases.push_back(
        {name, tolerance, [=](Stream& stream) { return worse(of_integers(stream), of_floats(stream)); }});
  };
  add_for_both_types("offset, temperature and gain", 5e-5, offset_and_gain<std::uint16_t>,
                     offset_and_gain<float>);
  add_for_both_types("offset drift", 5e-5, drift<std::uint16_t>, drift<float>);
  add_for_both_types("defects under a wire", 0.25, defects<std::uint16_t>, defects<float>);
  cases.push_back({"lag", 2e-6, [](Stream& stream) {
                     return worse(lag(stream, "0.1,2"), lag(stream, "0.1,0.7,0.05,4,0.02,30"));
                   }});
  cases.push_back({"crop, binning, flips and turns", 1e-6, geometry});
  cases.push_back({"noise estimate", 0.05, noise_estimate});
}

}  // namespace tactus::tools
