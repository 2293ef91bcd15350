#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "kernels/registration/match_kernels.hpp"
#include "kernels/registration/ray_caster.hpp"
#include "recon/registration/projection.hpp"
#include "recon/registration/views.hpp"

namespace tactus::registration {

/// Compares a volume in many poses with views of one size, on a device. All its work gives way to urgent
/// work. It keeps each volume that it has met on the device, so going back to one costs nothing.
class Matcher {
 public:
  explicit Matcher(Stream& stream);
  Matcher(Stream& stream, const DensityVolume& volume, std::span<const View> views, Measure measure)
      : Matcher(stream) {
    load(volume, views, measure);
  }

  /// What one holds besides its volumes, after views of up to this size.
  static std::size_t device_bytes(Extent matrix, int views);

  /// Sets what is compared from now on. `volume` has to outlive the matcher. `pixel_mm`, a pixel's size at
  /// the volume, matters only to the edge correlation.
  void load(const DensityVolume& volume, std::span<const View> views, Measure measure, double pixel_mm = 1);

  /// Returns each pose's similarity in each view: from −1 to 1, and 0 for a blank DRR or view.
  std::vector<std::vector<double>> similarities(std::span<const Transform> poses);
  /// Returns a DRR for each view of each pose.
  DrrStack drrs(std::span<const Transform> poses);
  DrrStack drrs(const Transform& pose) { return drrs({&pose, 1}); }

  Stream& stream() const { return stream_; }
  /// Whether nothing varies in a view's unmasked part.
  bool is_blank(int view) const { return targets_[view].is_blank; }
  /// Call this last. It frees the volumes when no frame is due, which a destructor cannot wait for.
  void release();

 private:
  struct Target {
    ViewGeometry geometry;
    Projection projection;
    int counted_pixels;
    bool is_blank;
  };

  /// Device memory that grows as needed. A Buffer would be cleared in one piece that cannot yield.
  struct Room {
    Memory memory;
    std::size_t bytes = 0;

    void reserve(Stream& stream, std::size_t wanted_bytes);
    template <class T>
    T* as() const {
      return static_cast<T*>(memory.get());
    }
  };

  /// The DRRs of one call: one for each view of each pose, all of one size.
  struct Casts {
    Extent matrix;
    std::vector<RayCone> cones;
    std::vector<int> windows;
  };

  void upload_target(const View& view);
  /// Windows that only just hold the volume's shadows, or else whole views.
  Casts plan_casts(std::span<const Transform> poses, bool crops) const;
  /// Casts as many from `first` on as fit a batch, and returns how many.
  int cast(const Casts& casts, std::size_t first);

  Stream& stream_;
  std::map<const DensityVolume*, std::unique_ptr<RayCaster>> casters_;
  const DensityVolume* volume_ = nullptr;
  Extent matrix_{};
  Measure measure_{};
  float knee_ = 1;
  std::vector<Target> targets_;
  Room target_pixels_;
  Room cones_;
  Room windows_;
  Room pixels_;
  Room sums_;
};

}  // namespace tactus::registration
