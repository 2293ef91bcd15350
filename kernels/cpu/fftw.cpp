// FFTs on the CPU. Measured plans are several times faster than estimated ones, but take time and differ from
// run to run, so they are kept as FFTW wisdom in the user's cache folder.
#include <fftw3.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "kernels/cpu/cpu_stream.hpp"
#include "kernels/error.hpp"
#include "kernels/runtime/cache_folder.hpp"

namespace tactus {
namespace {

namespace fs = std::filesystem;
using Plan = std::unique_ptr<fftwf_plan_s, decltype(&fftwf_destroy_plan)>;

/// Returns an empty path for a user without a home.
fs::path wisdom_path() {
  const fs::path folder = cache_folder();
  return folder.empty() ? folder : folder / "fftw-wisdom";
}

/// A cache that cannot be written costs only time, so failures pass in silence.
void save_wisdom(const fs::path& path) {
  if (path.empty()) return;
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = path.string() + "." + std::to_string(gettid());
  if (fftwf_export_wisdom_to_filename(draft.c_str()) != 0) fs::rename(draft, path, ignored);
  fs::remove(draft, ignored);
}

Plan plan_image(Stream& stream, int width, int height, FftSign sign) {
  const std::size_t bytes = sizeof(Complex) * width * height;
  const Memory trial = stream.allocate(bytes, Residence::kHost);
  auto* image = static_cast<fftwf_complex*>(trial.get());
  // Images of an odd size leave their successors in the batch off FFTW's SIMD alignment.
  const unsigned flags = FFTW_MEASURE | (bytes % 32 == 0 ? 0U : FFTW_UNALIGNED);
  const auto plan_with = [&](unsigned more_flags) {
    return Plan(fftwf_plan_dft_2d(height, width, image, image, static_cast<int>(sign), flags | more_flags),
                fftwf_destroy_plan);
  };

  fftwf_make_planner_thread_safe();
  const fs::path wisdom = wisdom_path();
  fftwf_import_wisdom_from_filename(wisdom.c_str());
  if (Plan known = plan_with(FFTW_WISDOM_ONLY)) return known;
  Plan measured = plan_with(0);
  if (!measured)
    throw Error("FFTW has no plan for " + std::to_string(width) + " x " + std::to_string(height));
  save_wisdom(wisdom);
  return measured;
}

class Fftw final : public Fft {
 public:
  Fftw(CpuStream& stream, int width, int height, int batch)
      : stream_(stream),
        pixels_(static_cast<std::size_t>(width) * height),
        batch_(batch),
        forward_(plan_image(stream, width, height, FftSign::kForward)),
        inverse_(plan_image(stream, width, height, FftSign::kInverse)) {}

  void transform(Complex* images, FftSign sign) override {
    stream_.run([this, images, plan = (sign == FftSign::kForward ? forward_ : inverse_).get()] {
#pragma omp parallel for if (batch_ > 1)
      for (int index = 0; index < batch_; ++index) {
        auto* image = reinterpret_cast<fftwf_complex*>(images + index * pixels_);
        fftwf_execute_dft(plan, image, image);
      }
    });
  }

 private:
  CpuStream& stream_;
  std::size_t pixels_;
  int batch_;
  Plan forward_;
  Plan inverse_;
};

}  // namespace

std::unique_ptr<Fft> plan_fftw(CpuStream& stream, int width, int height, int batch) {
  return std::make_unique<Fftw>(stream, width, height, batch);
}

}  // namespace tactus
