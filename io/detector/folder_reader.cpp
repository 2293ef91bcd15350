#include <algorithm>

#include "io/detector/folder_listing.hpp"
#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/run.hpp"
#include "io/formats/picture/format.hpp"

namespace tactus::io {
namespace {

/// Reads the frames of many files, of which one is open at a time.
class FolderReader : public DetectorReader {
 public:
  FolderReader(const std::filesystem::path& folder, Notes& notes)
      : notes_(notes), files_(list_frame_files(folder, notes)) {
    // Averaged darks and flats are often floats beside images of 16 bits.
    bool floats = false;
    for (const FrameFile& file : files_) {
      Notes unheard;
      header_ = file.open(file.path, unheard)->header();
      floats = floats || header_.floats;
      if (file.exposure == Exposure::kImage) break;
    }
    header_.floats = floats;
    const auto image = std::ranges::find(files_, Exposure::kImage, &FrameFile::exposure);
    if (image != files_.end() && image->open == open_dicom) {
      run_ = dicom::read_run(files_);
      header_.masks = run_.masks;
    }
    if (std::ranges::count(files_, &open_jpeg, &FrameFile::open) > 0) header_.detector.once_lossy = true;
  }

  const DetectorHeader& header() const override { return header_; }
  double progress() const override {
    return (finished_ + (reader_ ? reader_->progress() : 0)) / files_.size();
  }

  std::string describe_run(bool has_separate_views) const override {
    return run_.describe(has_separate_views);
  }

  bool next(DetectorFrame& frame, FrameStorage& storage) override {
    for (; finished_ < files_.size(); ++finished_) {
      const FrameFile& file = files_[finished_];
      const bool begins_file = !reader_;
      if (begins_file) open(file);
      if (reader_->next(frame, storage)) {
        frame.exposure = file.exposure;
        if (file.open == open_dicom) continue_table(frame.label.carm, begins_file);
        if (frame.exposure == Exposure::kImage && images_ < run_.times_ms.size())
          frame.label.time_ms = run_.times_ms[images_++];
        return true;
      }
      reader_.reset();
    }
    return false;
  }

 private:
  /// DICOM's increments start from 0 in each file, though the table stays where it was.
  void continue_table(CarmPosition& carm, bool begins_file) {
    const std::array table_mm{&carm.table_left_mm, &carm.table_posterior_mm, &carm.table_head_mm};
    if (begins_file) {
      const bool starts_anew =
          std::ranges::none_of(table_mm, [](const float* mm) { return std::abs(*mm) > 0; });
      table_origin_mm_ = starts_anew ? last_table_mm_ : std::array<float, 3>{};
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (!std::isnan(*table_mm[axis])) last_table_mm_[axis] = *table_mm[axis] += table_origin_mm_[axis];
    }
  }

  void check_like_first(const FrameFile& file, const DetectorHeader& header) const {
    // Counts of 12 bits are also stored in 16, and programs narrow a dark picture without scaling it.
    const auto depth = [](const DetectorHeader& of) { return std::min(of.first.coding.highest, 256.0F); };
    if (file.open != open_dicom && file.exposure != Exposure::kDark && depth(header) > 0 &&
        depth(header_) > 0 && depth(header) != depth(header_)) {
      fail_in(file.path, "has another bit depth than {:?}; export all images and flats alike",
              header_.first.file.filename().string());
    }
    if (file.exposure == Exposure::kImage && header.finished_modality.empty() &&
        header.detector.meaning != header_.detector.meaning) {
      fail_in(file.path, "was processed otherwise than {:?}; give each run its own folder",
              header_.first.file.filename().string());
    }
  }

  void open(const FrameFile& file) {
    reader_ = file.open(file.path, notes_);
    check_like_first(file, reader_->header());
    if (file.exposure != Exposure::kImage) return;
    const DetectorHeader& header = reader_->header();
    if (header.series_uid != header_.series_uid) {
      notes_.count(
          "files of another DICOM series than the first, which follow it as one run (a folder for each keeps "
          "them apart)");
    } else if (header.instance_number < instance_number_) {
      notes_.say("instance numbers repeat, so the files are read in the order of their names");
    }
    instance_number_ = header.instance_number;
  }

  Notes& notes_;
  std::vector<FrameFile> files_;
  DetectorHeader header_;
  dicom::RunSummary run_;
  std::size_t images_ = 0;
  std::size_t finished_ = 0;
  std::array<float, 3> table_origin_mm_{};
  std::array<float, 3> last_table_mm_{};
  std::unique_ptr<DetectorReader> reader_;
  int instance_number_ = 0;  // that of the latest image file
};

}  // namespace

std::unique_ptr<DetectorReader> open_folder(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<FolderReader>(path, notes);
}

}  // namespace tactus::io
