#include "kernels/analysis/pass_chain.hpp"

#include <atomic>
#include <numeric>
#include <stdexcept>
#include <thread>

namespace tactus {
namespace {

constexpr int kMostPasses = 256;
constexpr int kCpuItemCells = 16384;
// A short pass is bound by latency, so each of its threads takes one cell.
constexpr int kShortPassCells = 1 << 19;
constexpr int kShortItemCells = 256;
constexpr int kLongItemCells = 2048;

int most_parts(int most_terms) {
  return std::max(kShortPassCells / kShortItemCells, divide_up(most_terms, kLongItemCells));
}

}  // namespace

PassChain::PassChain(Stream& stream, int most_terms)
    : stream_(stream), parts_(stream, most_parts(most_terms)), drawn_(stream, kMostPasses) {}

std::size_t PassChain::device_bytes(int most_terms) {
  return most_parts(most_terms) * sizeof(double) + kMostPasses * sizeof(int);
}

void PassChain::run() { stream_.device().is_gpu() ? run_on_gpu() : run_on_cpu(); }

double PassChain::total(const double* parts, int count) { return std::accumulate(parts, parts + count, 0.0); }

PassShape PassChain::shape_of(Extent extent) const {
  if (!stream_.device().is_gpu()) return {extent, kCpuItemCells};
  return {extent, extent.area() <= kShortPassCells ? kShortItemCells : kLongItemCells};
}

void PassChain::add_launch(int items, Launch launch) {
  if (passes_.size() == kMostPasses) throw std::logic_error("a chain has too many passes");
  passes_.push_back({items, std::move(launch), {}});
}

void PassChain::add_items(int items, std::function<void(int)> work) {
  passes_.push_back({items, {}, std::move(work)});
}

// Items are drawn in order, and one waits for those of earlier passes. A barrier after each pass would also
// wait for threads that have no item, which takes milliseconds when other programs use the cores.
void PassChain::run_on_cpu() {
  std::vector<int> starts{0};
  for (const Pass& pass : passes_) starts.push_back(starts.back() + pass.items);
  std::atomic<int> done = 0;
  cpu::work_through(stream_, starts.back(), [&](int item) {
    const auto start = std::ranges::upper_bound(starts, item) - 1;
    while (done.load(std::memory_order_acquire) < *start) std::this_thread::yield();
    passes_[start - starts.begin()].on_cpu(item - *start);
    done.fetch_add(1, std::memory_order_release);
  });
}

// A revoked permit stays revoked, so no pass draws an item after an earlier one has left some.
void PassChain::run_on_gpu() {
  std::vector<int> drawn(passes_.size());
  const std::size_t bytes = drawn.size() * sizeof(int);
  stream_.fill(drawn_.data(), 0, bytes);
  for (std::size_t first = 0; first < passes_.size();) {
    const Permit permit = stream_.await_turn();
    for (std::size_t pass = first; pass < passes_.size(); ++pass)
      passes_[pass].on_gpu(stream_, drawn_.data() + pass, permit);
    stream_.synchronize();  // a copy to ordinary memory would wait inside the driver, in the way of frames
    stream_.copy(drawn.data(), drawn_.data(), bytes);
    stream_.synchronize();
    while (first < passes_.size() && drawn[first] >= passes_[first].items) ++first;
  }
}

}  // namespace tactus
