#include "io/frame_source.hpp"

#include <utility>

#include "io/detector/detector_source.hpp"
#include "io/fail.hpp"
#include "io/formats/cfl/cfl_file.hpp"
#include "io/formats/cfl/kspace_reader.hpp"
#include "io/formats/hdf5/input.hpp"
#include "io/formats/hdf5/ismrmrd/archive.hpp"
#include "io/formats/hdf5/ismrmrd/kspace_reader.hpp"
#include "io/formats/hdf5/ismrmrd/waveforms.hpp"
#include "io/formats/metaimage/meta_header.hpp"
#include "io/holding.hpp"
#include "io/ingest/companion_files.hpp"
#include "io/ingest/ingest.hpp"
#include "io/stream/decoded_source.hpp"
#include "io/stream/file_messages.hpp"
#include "io/stream/recording_reader.hpp"
#include "io/system/input_file.hpp"

namespace tactus::io {
namespace {

class KspaceSource : public FrameSource {
 public:
  KspaceSource(std::filesystem::path path, std::unique_ptr<AcquisitionReader> reader,
               const SourceOptions& options, Notes notes = {})
      : path_(std::move(path)),
        reader_(std::move(reader)),
        notes_(std::move(notes)),
        ingest_(on_behalf_of(path_, [&] { return Ingest(reader_->header(), options, notes_); })) {}

  bool next(Frame& any_frame) override {
    auto& frame = holding<KspaceFrame>(any_frame);
    while (!on_behalf_of(path_, [&] { return ingest_.pop(frame); })) {
      if (!read_to_end_) {
        feed();
      } else if (has_frames_) {
        return false;
      } else {
        fail_in(path_, "holds no imaging readouts; if it is a noise or adjustment scan, pass the main scan");
      }
    }
    has_frames_ = true;
    return true;
  }

  const ScanDescription& description() const override { return ingest_.description(); }
  double progress() const override { return reader_->progress(); }
  std::vector<std::string> notes() const override { return notes_.lines(); }

 private:
  void feed() {
    mrd::Acquisition acquisition;
    read_to_end_ = !reader_->next(acquisition);
    on_behalf_of(path_, [&] { read_to_end_ ? ingest_.flush() : ingest_.push(acquisition); });
  }

  std::filesystem::path path_;
  std::unique_ptr<AcquisitionReader> reader_;
  Notes notes_;
  Ingest ingest_;
  bool read_to_end_ = false;
  bool has_frames_ = false;
};

OpenDetectorReader* choose_detector_reader(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return open_folder;
  const InputFile file(path);
  if (hdf5::has_signature(file)) return open_hdf5_frames;
  if (OpenDetectorReader* open = picture_reader_for(file)) return open;
  if (is_metaimage(file)) return open_metaimage;
  if (file.size_bytes() == 0) fail_in(path, "is empty or truncated; copy or export it again");
  fail_in(path,
          "is damaged, or none of HDF5, MRD, BART cfl, DICOM, TIFF, PNG, JPEG and MetaImage; convert it, or "
          "name a MetaImage header (.mhd) that describes a raw dump");
}

bool is_hdf5(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && hdf5::has_signature(InputFile(path));
}

/// Raw k-space, with what its format implies.
struct Readouts {
  std::unique_ptr<AcquisitionReader> reader;  ///< null if the file holds anything else
  SourceOptions options;
  mrd::Assignments settings = {};  ///< that say the same to a service
  Notes notes = {};
};

Readouts open_readouts(const std::filesystem::path& path, const SourceOptions& options) {
  Readouts readouts{nullptr, options};
  if (is_hdf5(path)) {
    readouts.reader = hdf5::open_kspace(path, readouts.notes);
    if (readouts.reader && !options.trajectory.empty())
      readouts.reader = with_trajectory(std::move(readouts.reader), options.trajectory, options.readouts);
  } else if (cfl::names_pair(path)) {
    if (options.trajectory_units == TrajectoryUnits::kAuto) {
      readouts.options.trajectory_units = TrajectoryUnits::kCyclesPerFieldOfView;
      readouts.settings = {{"trajectory_units", "cycles-per-fov"}};
    }
    readouts.reader = cfl::open_kspace(path, readouts.options);
  }
  if (options.noise.empty()) return readouts;
  if (!readouts.reader) fail_in<UsageError>(path, "holds no k-space; leave out --noise");
  auto noise = hdf5::has_signature(InputFile(options.noise))
                   ? hdf5::open_kspace(options.noise, readouts.notes)
                   : nullptr;
  if (!noise) fail_in(options.noise, "is no ISMRMRD raw file, which --noise takes");
  readouts.reader = with_noise(std::move(readouts.reader), std::move(noise), options.noise);
  return readouts;
}

}  // namespace

bool is_recording(const std::filesystem::path& path) {
  if (is_hdf5(path)) return hdf5::is_archive(path);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || cfl::names_pair(path)) return false;
  const InputFile file(path);
  return is_message_stream(file) && picture_reader_for(file) == nullptr;
}

std::unique_ptr<FrameSource> open_frame_source(const std::filesystem::path& path,
                                               const SourceOptions& options) {
  // Triggers come from the decoder. Other files are spared its copies.
  if (is_recording(path) || (is_hdf5(path) && hdf5::has_waveforms(path)))
    return decode_messages(path, open_message_source(path, options), options);
  Readouts readouts = open_readouts(path, options);
  if (!readouts.reader) return open_detector_source(path, choose_detector_reader(path), options);
  return std::make_unique<KspaceSource>(path, std::move(readouts.reader), readouts.options,
                                        std::move(readouts.notes));
}

std::unique_ptr<MessageSource> open_message_source(const std::filesystem::path& path,
                                                   const SourceOptions& options, StudyOfFrames study) {
  if (is_recording(path)) {
    if (!options.trajectory.empty() || !options.noise.empty())
      fail_in<UsageError>(
          path, "a recording brings its own trajectory and noise; leave out --trajectory and --noise");
    return is_hdf5(path) ? hdf5::open_archive(path) : open_message_stream(path);
  }
  Readouts readouts = open_readouts(path, options);
  auto data =
      readouts.reader
          ? messages_of_readouts(std::move(readouts.reader), readouts.settings, std::move(readouts.notes))
          : messages_of_frames(
                open_detector_source(path, choose_detector_reader(path), options, Series::kAlways), options,
                study);
  if (is_hdf5(path) && hdf5::has_waveforms(path)) return hdf5::with_waveforms(path, std::move(data));
  return data;
}

}  // namespace tactus::io
