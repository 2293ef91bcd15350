#include <algorithm>

#include "io/detector/folder_listing.hpp"
#include "io/dicom/run.hpp"

namespace tactus::io {
namespace {

/// The frames of many files, of which one is open at a time.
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
    const std::span images(std::ranges::find(files_, Exposure::kImage, &FrameFile::exposure), files_.end());
    if (!images.empty() && images.front().open == open_dicom) {
      run_ = dicom::read_run(images);
      header_.masks = run_.masks;
    }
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
      if (!reader_) open(file);
      if (reader_->next(frame, storage)) {
        frame.exposure = file.exposure;
        if (frame.exposure == Exposure::kImage && images_ < run_.times_ms.size())
          frame.label.time_ms = run_.times_ms[images_++];
        return true;
      }
      reader_.reset();
    }
    return false;
  }

 private:
  void open(const FrameFile& file) {
    reader_ = file.open(file.path, notes_);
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
  dicom::Run run_;
  std::size_t images_ = 0;
  std::size_t finished_ = 0;
  std::unique_ptr<DetectorReader> reader_;
  int instance_number_ = 0;  // of the latest image file
};

}  // namespace

std::unique_ptr<DetectorReader> open_folder(const std::filesystem::path& path, Notes& notes) {
  return std::make_unique<FolderReader>(path, notes);
}

}  // namespace tactus::io
