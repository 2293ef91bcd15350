#include <map>
#include <vector>

#include "io/formats/picture/format.hpp"
#include "io/formats/picture/montage.hpp"
#include "io/formats/picture/png_encoder.hpp"
#include "io/system/pending_file.hpp"
#include "io/volume/slabs.hpp"
#include "io/volume/stored_voxels.hpp"

namespace tactus::io {
namespace {

/// Shows the last image of each series.
class PngSink : public ImageSink {
 public:
  PngSink(const std::filesystem::path& path, const ScanDescription& scan, const ImageShape& shape)
      : file_(path), shape_(shape), slices_in_volume_(scan.slices_in_volume) {}

  void write(const ImageView& image) override {
    std::vector<float>& latest = latest_[image.label.series];
    const std::span<const float> shown = shown_values(image, latest);
    if (shown.data() != latest.data()) latest.assign(shown.begin(), shown.end());
    is_held_ = image.label.is_held;
  }

  void finish() override {
    Montage montage(shape_, static_cast<int>(latest_.size()));
    // A volume has one window, or its empty slices would show bright noise.
    std::map<SeriesKey, Window> windows;
    for (const auto& [series, shown] : latest_) {
      Window& window = windows[slab_of(series, slices_in_volume_)];
      window = wider(window, choose_window(shape_.kind, shown, shape_.full_scale));
    }
    int tile = 0;
    for (const auto& [series, shown] : latest_)
      montage.draw(tile++, shown, windows.at(slab_of(series, slices_in_volume_)));
    file_.append(encode_png(file_.path(), {montage.width(), montage.height()}, std::as_bytes(montage.greys()),
                            marks_of_windowed(shape_, is_held_)));
    file_.commit();
  }

 private:
  PendingFile file_;
  ImageShape shape_;
  int slices_in_volume_;
  std::map<SeriesKey, std::vector<float>> latest_;
  bool is_held_ = false;
};

}  // namespace

std::unique_ptr<ImageSink> create_png_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                           const ImageShape& shape) {
  return std::make_unique<PngSink>(path, scan, shape);
}

void write_png_labels(const std::filesystem::path& path, const Volume& volume, const VolumeLabel& label) {
  const Extent size{volume.grid.size[0], volume.grid.size[1]};
  write_whole(path, encode_png(path, size, StoredVoxels(volume.values, label.units).bytes()));
}

}  // namespace tactus::io
