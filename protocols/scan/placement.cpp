#include "protocols/scan/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/error.hpp"
#include "kernels/segmented/link_costs.hpp"
#include "protocols/pipeline/split_model.hpp"
#include "protocols/scan/scan.hpp"

namespace tactus::protocols {
namespace {

constexpr int kTimedFrames = 15;

bool can_split(const Protocol& protocol) {
  return protocol.splits_rows() || std::ranges::any_of(protocol.stages, [](const ProtocolStage& stage) {
           return stage.kind.splits_coils;
         });
}

/// The GPUs or the CPUs: those of the least busy device, unless they are too few and the others more.
std::vector<int> of_one_kind(const Offer& offer, int wanted, bool needs_gpu) {
  std::vector<int> alike;
  std::vector<int> others;
  for (const int index : offer.ranked)
    (offer.devices[index].is_gpu() == offer.devices[offer.ranked.front()].is_gpu() ? alike : others)
        .push_back(index);
  if (needs_gpu && !others.empty()) return offer.devices[alike.front()].is_gpu() ? alike : others;
  return std::ssize(alike) < wanted && others.size() > alike.size() ? others : alike;
}

/// The model times one device for all, and a device that is named twice is no faster.
std::vector<Device> first_distinct(const Offer& offer, const std::vector<int>& ranked, int most) {
  std::vector<Device> devices;
  for (const int index : ranked) {
    if (std::ssize(devices) == most || std::ranges::count(devices, offer.devices[index]) > 0) break;
    devices.push_back(offer.devices[index]);
  }
  return devices;
}

int best_split(const std::vector<Device>& devices, const Protocol& protocol, const io::ScanDescription& scan,
               const io::Frame& first_frame) {
  // The model runs outside the schedule, where nothing could end a host stage that hangs.
  const auto calls_host = [](const ProtocolStage& stage) { return stage.kind.host_code != nullptr; };
  if (devices.size() < 2 || std::ranges::any_of(protocol.stages, calls_host)) return 1;
  Workload workload{protocol, scan, {first_frame}};
  if (auto* counts = std::get_if<io::DetectorFrame>(&workload.frames.front()))
    counts->exposure = io::Exposure::kImage;
  return choose_split(static_cast<int>(devices.size()), [&](int split) {
    const std::vector<Device> members(devices.begin(), devices.begin() + split);
    try {
      const Share share = measure_first_share(workload, members, kTimedFrames);
      DeviceGroup group(members, links_of(protocol), Urgency::kUrgent);
      return share.ms + measure_links(group).ms_for(share.traffic);
    } catch (const Error&) {
      if (split == 1) throw;
      return std::numeric_limits<double>::infinity();  // the model keeps all shares in one device's memory
    }
  });
}

}  // namespace

std::vector<int> Placement::devices() const {
  std::vector<int> all;
  for (const std::vector<int>& device_set : device_sets)
    all.insert(all.end(), device_set.begin(), device_set.end());
  return all;
}

Offer Offer::all_of(const std::vector<Device>& devices) {
  Offer offer{devices, std::vector<int>(devices.size()), static_cast<int>(devices.size())};
  std::iota(offer.ranked.begin(), offer.ranked.end(), 0);
  return offer;
}

int first_gpu_or_cpu(const std::vector<Device>& devices) {
  const auto gpu = std::ranges::find_if(devices, &Device::is_gpu);
  return gpu != devices.end() ? static_cast<int>(gpu - devices.begin()) : 0;
}

Links links_of(const Protocol& protocol) {
  return protocol.settings.text("links") == "staged" ? Links::kStaged : Links::kBest;
}

Placement place_scan(const Offer& offer, const Protocol& protocol, const io::ScanDescription& scan,
                     const io::Frame& first_frame) {
  const std::optional<double> forced = protocol.settings.number("split");
  const std::vector<int> ranked =
      of_one_kind(offer, static_cast<int>(forced.value_or(1)), protocol.first_kernel() != nullptr);
  const int usable = static_cast<int>(ranked.size());
  const auto idle =
      static_cast<int>(std::count_if(offer.ranked.begin(), offer.ranked.begin() + offer.idle,
                                     [&](int index) { return std::ranges::count(ranked, index) > 0; }));
  const int slices = separate_slices(scan);
  int split = 1;
  if (can_split(protocol)) {
    split = forced ? static_cast<int>(*forced)
                   : best_split(first_distinct(offer, ranked, std::min(idle / slices, kMostDevices)),
                                protocol, scan, first_frame);
  }
  if (split > usable) {
    throw UsageError(fmt::format(
        "split={} needs that many devices of one kind, but there {} {}; list more with --devices, "
        "which may name one several times, or lower it",
        split, usable == 1 ? "is" : "are", usable));
  }
  Placement placement{{}, split > 1 ? links_of(protocol) : Links::kBest};
  for (int device_set = 0; device_set < std::min(slices, usable / split); ++device_set) {
    const auto first = ranked.begin() + device_set * split;
    std::ranges::sort(placement.device_sets.emplace_back(first, first + split));
  }
  return placement;
}

}  // namespace tactus::protocols
