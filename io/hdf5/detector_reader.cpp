#include <algorithm>
#include <utility>

#include "io/hdf5/detector_layouts.hpp"
#include "io/hdf5/input.hpp"

namespace tactus::io {
namespace {

class LayoutReader : public DetectorReader {
 public:
  LayoutReader(const std::filesystem::path& path, hdf5::Layout layout) : runs_(std::move(layout.runs)) {
    std::erase_if(runs_, [](const hdf5::Run& run) { return run.first == run.end; });
    if (runs_.empty()) fail_in(path, "holds no frames; export it again");
    for (const hdf5::Run& run : runs_) {
      header_.floats = header_.floats || run.stack->needs_floats();
      total_ += run.end - run.first;
    }
    header_.first = runs_.back().stack->storage();
    header_.detector = layout.detector;
    header_.is_linearized = layout.is_linearized;
    constexpr float kHighestByte = 255;
    if (header_.detector.full_scale == 0 && header_.first.coding.highest == kHighestByte) {
      header_.detector.full_scale = kHighestByte;
    }
    header_.first.coding.highest = highest(header_.first.coding);
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override { return passed_ / total_; }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    for (; run_ < runs_.size(); ++run_) {
      for (hdf5::Run& run = runs_[run_]; run.first < run.end;) {
        ++passed_;
        if (read(run, run.first++, frame, storage)) return true;
      }
    }
    return false;
  }

 private:
  /// A stated full scale is closer to the truth than the range of the type.
  float highest(const PixelCoding& coding) const {
    return header_.detector.full_scale > 0 ? header_.detector.full_scale : coding.highest;
  }

  bool read(const hdf5::Run& run, hsize_t index, DetectorFrame& frame, FrameStorage& storage) const {
    storage = run.stack->storage();
    storage.place = fmt::format("frame {} of {}", index, storage.place);
    storage.coding.highest = highest(storage.coding);
    try {
      if (!run.describe(index, frame)) return false;
      run.stack->read(index, frame.counts);
      return true;
    } catch (const hdf5::Failure& failure) {
      fail_as_damaged(storage.file, fmt::format("at {}: {}", storage.place, failure.what()));
    }
  }

  std::vector<hdf5::Run> runs_;  // they keep the file open
  DetectorHeader header_;
  std::size_t run_ = 0;
  double passed_ = 0;
  double total_ = 0;
};

}  // namespace

std::unique_ptr<DetectorReader> open_hdf5_frames(const std::filesystem::path& path, Notes& notes) {
  return hdf5::reading(path, [&] {
    const hdf5::Handle file = hdf5::open_file_read_only(path);
    for (hdf5::FindLayout* find : {hdf5::find_data_exchange, hdf5::find_nxtomo, hdf5::find_image_series}) {
      hdf5::Layout layout = find(path, file, notes);
      if (!layout.runs.empty()) return std::make_unique<LayoutReader>(path, std::move(layout));
    }
    for (const std::string& name : hdf5::children(file)) hdf5::refuse_if_dangling(path, file, name);
    fail_in(path,
            "is HDF5 but holds no ISMRMRD raw data or images, Data Exchange ('exchange/data') or NXtomo "
            "('image_key'); pass a raw file");
  });
}

}  // namespace tactus::io
