// For images of which each device computes a band of rows, in an array of the whole size. Kernels then need
// not know of the split: before one runs, its device fetches what it will read from the others' bands.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/segmented/exchanges.hpp"
#include "kernels/segmented/segmented.hpp"

namespace tactus {

/// What a device's kernel reads of its own array of an image.
struct ImageRead {
  std::variant<const std::uint16_t*, const float*> pixels;
  Extent matrix;
  Range rows = {};
  std::vector<int> samples = {};  ///< the indices of single pixels, the same on all devices
};

class BandExchange {
 public:
  /// `reads[rank]` lists the same images for each device. Waits for the devices.
  BandExchange(DeviceGroup& group, const std::vector<std::vector<ImageRead>>& reads);

  void run() const;

 private:
  struct Samples {
    std::vector<ImageRead> images;  ///< has an entry for each rank
    Segmented<int> indices;
    Segmented<float> values;
  };

  void plan_halos(const std::vector<ImageRead>& images);
  void share(const Samples& samples) const;

  DeviceGroup* group_;
  std::vector<Transfer> halos_;
  std::vector<Samples> samples_;
};

}  // namespace tactus
