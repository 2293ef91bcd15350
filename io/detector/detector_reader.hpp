// What a format provides so that its files can be read as X-ray frames.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "io/detector/pixel_coding.hpp"
#include "io/notes.hpp"
#include "io/scan.hpp"
#include "io/system/input_file.hpp"
#include "kernels/extent.hpp"

namespace tactus::io {

/// How one frame is stored, and where.
struct FrameStorage {
  std::filesystem::path file;
  std::string place;  ///< the frame's place in the file, such as "page 3"
  Extent matrix{};
  PixelCoding coding;
  std::string contrast = {};  ///< Finished DICOM images of one kind have the same text here.
};

/// The frames without contrast agent that a file names for the subtraction. All count from 0.
struct NamedMask {
  int first_image = 0;      ///< the mask holds from this image on
  std::vector<int> frames;  ///< This is empty if the run has none of the frames.
};

/// What a file says of its images, or for want of them of its darks or flats.
struct DetectorHeader {
  FrameStorage first;
  bool floats = false;           ///< whether any frame needs more than 16 unsigned bits
  DetectorDescription detector;  ///< its full scale is a stored value
  bool is_linearized = false;    ///< whoever wrote it has applied intensity=log already
  bool is_stack = false;         ///< whether a TIFF or MetaImage has several frames
  int interleaved_series = 1;    ///< the channels or slices that take turns in a TIFF
  Study study;
  std::string series_uid;  ///< DICOM's Series Instance UID
  int instance_number = 0;
  std::string finished_modality;      ///< such as MR, if DICOM says that these are no X-ray frames
  std::vector<NamedMask> masks = {};  ///< The masks are in the order of their first images.
};

/// Hands out a file's frames with the values as they are stored.
class DetectorReader {
 public:
  virtual ~DetectorReader() = default;

  virtual const DetectorHeader& header() const = 0;
  /// Sets the counts and `storage`, and whatever else the file knows of the frame. Returns false at the end.
  virtual bool next(DetectorFrame& frame, FrameStorage& storage) = 0;
  /// Returns the share that has been read, from 0 to 1.
  virtual double progress() const = 0;
  /// Returns the run's `Study::dicom_attributes`. Throws an Error if its files do not belong together.
  virtual std::string describe_run(bool /*has_separate_views*/) const { return {}; }
};

/// `notes` must outlive the reader.
using OpenDetectorReader = std::unique_ptr<DetectorReader>(const std::filesystem::path&, Notes& notes);
/// Reads the picture files of a folder as one scan.
OpenDetectorReader open_folder;

/// Throws an Error that names `file` unless a detector can have that size.
Extent checked_matrix(const std::filesystem::path& file, std::uint64_t width, std::uint64_t height);

}  // namespace tactus::io
