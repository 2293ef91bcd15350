// Cases for what every Stream offers.
#include <algorithm>

#include "kernels/fill.hpp"
#include "kernels/map.hpp"
#include "kernels/mri/newton_kernels.hpp"
#include "kernels/yielding_map.hpp"
#include "tools/selftest/cases.hpp"
#include "tools/selftest/fickle_gate.hpp"
#include "tools/selftest/reference.hpp"

namespace tactus::tools {
namespace {

double recorded_branch(Stream& stream) {
  constexpr int kCount = 1000;
  const Buffer<int> flag(stream, 1);
  const Buffer<Complex> values = poisoned<Complex>(stream, kCount);
  const Buffer<Complex> copies = poisoned<Complex>(stream, kCount);
  const auto recording = stream.record([&] {
    map(stream, kCount, Fill{{1, 2}, values.data()});
    stream.when(flag.data(), [&] { map(stream, kCount, Fill{{3, 4}, values.data()}); });
    stream.copy(copies.data(), values.data(), values.bytes());
  });
  Deviation result;
  for (const bool taken : {false, true, false}) {
    stream.fill(flag.data(), taken ? 1 : 0, flag.bytes());
    recording->replay();
    result.add(download(stream, copies), [=](int) { return taken ? Exact(3, 4) : Exact(1, 2); });
  }
  return result.relative();
}

/// An index that is left out or taken twice shows in its count.
double preempted_map(Stream& urgent) {
  constexpr int kCount = (1 << 23) + 77;
  const auto stream = Stream::open(urgent.device(), Urgency::kBackground);
  FickleGate gate(urgent.device());
  const Buffer<float> visits(*stream, kCount);
  stream->set_gate(&gate);
  yielding_map(*stream, kCount, Add{1, visits.data()});
  const std::vector<float> counts = download(*stream, visits);
  return gate.turns > 1 ? kCount - std::count(counts.begin(), counts.end(), 1.0F) : 1;
}

double clock_advances(Stream& stream) {
  const Buffer<std::uint64_t> stamps_ns(stream, 2);
  const Buffer<Complex> work(stream, 1 << 22);
  stream.stamp(stamps_ns.data());
  stream.fill(work.data(), 1, work.bytes());
  stream.stamp(stamps_ns.data() + 1);
  const std::vector<std::uint64_t> times_ns = download(stream, stamps_ns);
  return times_ns[0] > 0 && times_ns[1] > times_ns[0] ? 0 : 1;
}

double reduction(Stream& stream) {
  Random random;
  Deviation result;
  for (const int size : {1, 6, 33, 601}) {
    const int count = size * size;
    const Mirrored values(stream, random.complexes(count));
    const Buffer<InversionState> state(stream, 1);
    const CoilModel model{.size = size, .coils = 1, .basis_x = nullptr, .basis_y = nullptr};
    reduce(stream, count, ChooseDataScale{model, {size, size}, values.device(), state.data()});
    const double sum = sum_over(count, [&](int i) { return std::norm(values[i]); });
    result.add(download(stream, state).front().output_scale, std::sqrt(sum / count) / kDataLevel);
  }
  return result.relative();
}

double fft(Stream& stream, FftSign sign) {
  constexpr Extent kImage{15, 7};
  constexpr int kBatch = 3;
  const Mirrored images(stream, Random().complexes(kBatch * kImage.area()));
  const auto plan = stream.plan_fft(kImage.width, kImage.height, kBatch);
  plan->transform(images.device(), sign);
  return deviation(download(stream, images.buffer),
                   [&](int i) { return dft(images.host, kImage, i, static_cast<int>(sign)); });
}

double gemm(Stream& stream) {
  constexpr int kRows = 5;
  constexpr int kInner = 37;
  constexpr int kColumns = 11;
  constexpr int kBatch = 3;
  Random random;
  const Mirrored left(stream, random.complexes(kBatch * kRows * kInner));
  const Mirrored right(stream, random.complexes(kInner * kColumns));
  const Buffer<Complex> result = poisoned<Complex>(stream, kBatch * kRows * kColumns);
  const auto plan = stream.plan_gemm();
  plan->multiply(
      {kRows, kInner, kColumns, kBatch, left.device(), kRows * kInner, right.device(), 0, result.data()});
  return deviation(download(stream, result), [&](int i) {
    const auto term = [&](int k) {
      return left[i / kColumns * kInner + k] * right[k * kColumns + i % kColumns];
    };
    return sum_over(kInner, term);
  });
}

}  // namespace

SelftestCases stream_cases() {
  return {{"recorded map, branch and copy", 0, recorded_branch},
          {"preempted map", 0, preempted_map},
          {"clock", 0, clock_advances},
          {"reduction", 1e-6, reduction},
          {"forward FFT", 1e-6, fft, FftSign::kForward},
          {"inverse FFT", 1e-6, fft, FftSign::kInverse},
          {"GEMM", 1e-6, gemm}};
}

}  // namespace tactus::tools
