// Cases for the stages that undo what an X-ray detector did.
#include "tools/selftest/cases.hpp"
#include "tools/selftest/xray_run.hpp"

namespace tactus::tools {
namespace {

using io::Exposure;

constexpr Extent kDetector{83, 71};

/// A detector without noise, which gives its counts as integers or as floats.
template <class Count>
class Panel {
 public:
  explicit Panel(const std::function<bool(int, int)>& is_dead)
      : gains_(kDetector, [&](int x, int y) { return is_dead(x, y) ? 0 : random_.real(32000, 48000); }) {}

  /// Calibrates the run, and returns its image of a scene. The darks are taken around 30 °C.
  std::vector<float> image(XrayRun run, const ExactImage& scene, std::optional<float> temperature_c = {},
                           double drift = 0) const {
    for (const float dark_c : {22.0F, 30.0F, 38.0F})
      run.add(counts([](int, int) { return 0; }, dark_c), Exposure::kDark, dark_c);
    run.add(counts([](int, int) { return 1; }, 32), Exposure::kFlat, 32);
    return run.add(counts(scene, temperature_c.value_or(30), drift), Exposure::kImage, temperature_c);
  }

 private:
  std::vector<Count> counts(const auto& transmission, double temperature_c, double drift = 0) const {
    const auto count = [&](int x, int y) {
      const double offset = offsets_(x, y) + slopes_(x, y) * (temperature_c - 30) + drift;
      return std::round(gains_(x, y) * transmission(x, y) + offset);
    };
    const std::vector<float> values = ExactImage(kDetector, count).floats();
    return {values.begin(), values.end()};
  }

  Random random_;
  ExactImage gains_;
  ExactImage offsets_{kDetector, random_.reals(kDetector.area(), 900, 1100)};
  ExactImage slopes_{kDetector, random_.reals(kDetector.area(), 20, 60)};
};

/// Returns the worse of measure(panel) for both types of counts.
double on_both_panels(const std::function<bool(int, int)>& is_dead, const auto& measure) {
  return worse(measure(Panel<std::uint16_t>(is_dead)), measure(Panel<float>(is_dead)));
}

double offset_and_gain(Stream& stream) {
  const ExactImage truth(kDetector, Random().reals(kDetector.area(), 0.4, 0.5));
  const auto error_in = [&](const char* protocol, const Assignments& settings) {
    return on_both_panels(
        [](int, int) { return false; },
        [&](const auto& panel) {
          return truth.deviation_of(panel.image({stream, kDetector, protocol, settings}, truth, 35));
        });
  };
  // The average of a first frame is that frame.
  return worse(error_in("xray-correct", {}), error_in("xray-denoise", {{"smoothing_sigmas", "0"}}));
}

double offset_drift(Stream& stream) {
  const auto is_shielded = [](int x, int) { return x >= kDetector.width - 4; };
  const ExactImage truth(kDetector, [](int, int y) { return 0.3 + 0.002 * y; });
  const Assignments settings{{"shielded_columns", "-4"}};
  return on_both_panels(is_shielded, [&](const auto& panel) {
    return truth.deviation_of(panel.image({stream, kDetector, "xray-correct", settings}, truth, 33, 400));
  });
}

/// A wire runs through dead lines, a band, a cluster and single pixels. The error is the greatest one, as a
/// share of the wire's contrast.
double defects(Stream& stream) {
  const auto is_dead = [](int x, int y) {
    return x == 30 || y == 25 || (y >= 44 && y <= 46) || std::max(std::abs(x - 50), std::abs(y - 35)) <= 1 ||
           (x % 8 == 3 && y % 7 == 1);
  };
  return on_both_panels(is_dead, [&](const auto& panel) {
    double error = 0;
    for (const Exact along : {Exact{1, 0}, {0, 1}, {1, 1}, {1, -1}, {2, 1}, {-1, 2}, {2, 3}}) {
      const ExactImage truth(kDetector, [&](int x, int y) {
        const double distance = ((x - 50) * along.imag() - (y - 35) * along.real()) / std::abs(along);
        return 0.5 - 0.2 * std::exp(-distance * distance) + 0.0002 * (x + y);
      });
      // At the border, a wire that leaves through a dead line has no other end.
      error =
          worse(error, truth.greatest_error_of(panel.image({stream, kDetector, "xray-correct"}, truth), 4));
    }
    return error / 0.2;
  });
}

/// A frame is the sum of all earlier ones, each weighted by the response to a single flash.
double lag_error(Stream& stream, const std::string& setting) {
  const std::vector<double> terms = protocols::parse_numbers(setting);
  const auto response = [&](int age) {
    double sum = age == 0 ? 1 : 0;
    for (std::size_t term = 0; term < terms.size(); term += 2) {
      const double decay = std::exp(-1 / terms[term + 1]);
      sum += age == 0 ? -terms[term] : terms[term] * (1 - decay) * std::pow(decay, age - 1);
    }
    return sum;
  };
  XrayRun run(stream, kDetector, "xray-correct", {{"lag", setting}});
  Random random;
  std::vector<ExactImage> truths;
  double error = 0;
  for (int index = 0; index < 8; ++index) {
    const float level = index % 3 == 0 ? 1 : 0.1F;
    truths.emplace_back(kDetector, random.reals(kDetector.area(), 0.8F * level, level));
    const ExactImage measured(kDetector, [&](int x, int y) {
      return sum_over(index + 1, [&](int age) { return response(age) * truths[index - age](x, y); });
    });
    error = worse(error, truths.back().deviation_of(run.add(measured)));
  }
  return error;
}

double lag(Stream& stream) {
  return worse(lag_error(stream, "0.1,2"), lag_error(stream, "0.1,0.7,0.05,4,0.02,30"));
}

double geometry(Stream& stream) {
  const ExactImage input(kDetector, Random().reals(kDetector.area()));
  const auto binned = [&](int x, int y) {
    return sum_over(Extent{3, 3}, [&](int dx, int dy) { return input(5 + 3 * x + dx, 7 + 3 * y + dy) / 9; });
  };
  double error = 0;
  for (const std::string flip : {"off", "horizontal", "vertical", "both"}) {
    ExactImage expected({20, 15}, [&](int x, int y) {
      return binned(flip == "horizontal" || flip == "both" ? 19 - x : x,
                    flip == "vertical" || flip == "both" ? 14 - y : y);
    });
    for (const char* turn : {"0", "90", "180", "270"}) {
      XrayRun run(stream, kDetector, "xray-correct",
                  {{"crop", "5,7,61,47"}, {"binning", "3"}, {"flip", flip}, {"turn", turn}});
      error = worse(error, expected.deviation_of(run.add(input)));
      const Extent matrix = expected.matrix();
      if (run.last_image().width != matrix.width) return NAN;
      // Clockwise, the left column becomes the top row.
      expected = ExactImage({matrix.height, matrix.width},
                            [&](int x, int y) { return expected(y, matrix.height - 1 - x); });
    }
  }
  return error;
}

/// The estimate has to match the Gaussian noise that went in.
double noise_estimate(Stream& stream) {
  constexpr Extent kLarge{256, 256};
  constexpr double kNoise = 0.02;
  std::mt19937 engine(1);
  std::normal_distribution<double> normal;
  XrayRun run(stream, kLarge, "xray-correct");
  run.add(ExactImage(kLarge, [&](int x, int) {
    const double transmission = 0.1 + 0.003 * x;
    return transmission + kNoise * std::sqrt(transmission) * normal(engine);
  }));
  return std::abs(run.finding<double>("noise") / kNoise - 1);
}

}  // namespace

SelftestCases detector_cases() {
  return {{"offset, temperature and gain", 5e-5, offset_and_gain},
          {"offset drift", 5e-5, offset_drift},
          {"defects under a wire", 0.25, defects},
          {"lag", 2e-6, lag},
          {"crop, binning, flips and turns", 1e-6, geometry},
          {"noise estimate", 0.05, noise_estimate}};
}

}  // namespace tactus::tools
