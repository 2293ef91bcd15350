#include "io/formats/dicom/volume/dicom_series.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/fail.hpp"
#include "io/formats/dicom/image_attributes.hpp"
#include "io/formats/dicom/signature.hpp"
#include "io/formats/dicom/study_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using dicom::DataSet;
using dicom::File;

/// Lists the regular files that are not hidden, in natural order.
std::vector<fs::path> list_files(const fs::path& folder, int levels_below) {
  std::vector<fs::path> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder.empty() ? "." : folder, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    const bool hidden = entry->path().filename().native().starts_with('.');
    if (hidden || entry.depth() == levels_below) entry.disable_recursion_pending();
    if (std::error_code ignored; !hidden && entry->is_regular_file(ignored)) files.push_back(entry->path());
  }
  if (error) fail_in(folder, "cannot be listed ({}); check the permissions", error.message());
  std::sort(files.begin(), files.end(),
            [](const fs::path& a, const fs::path& b) { return naturally_before(a.native(), b.native()); });
  return files;
}

/// Returns nothing if the file holds slices. Throws an Error for one that should, but was cut short.
std::string why_no_slice(const File& file, Modalities modalities) {
  const DataSet attributes = file.attributes();
  if (!file.has_pixels()) {
    const std::string sop_class = attributes.text(DCM_MediaStorageSOPClassUID) + ".";
    if (sop_class.starts_with(UID_CTImageStorage ".") ||
        (sop_class == "." && attributes.layers[0]->card() == 0))
      fail_as_damaged(file.path(), "it has no pixel data");
    return "has no pixel data";
  }
  // Cone-beam CT from a C-arm comes as XA, and converters write OT.
  const std::string modality = attributes.text(DCM_Modality);
  if (modalities == Modalities::kCt && !modality.empty() && modality != "CT" && modality != "XA" &&
      modality != "OT") {
    return fmt::format("is of the modality {:?}", modality.substr(0, 16));
  }
  if (attributes.text(DCM_ImageType).find("LOCALIZER") != std::string_view::npos) return "is a localizer";
  if (attributes.number(DCM_SamplesPerPixel).value_or(1) != 1 ||
      attributes.text(DCM_PhotometricInterpretation) == "PALETTE COLOR") {
    return "is in colour";
  }
  if (attributes.text(DCM_ImagePositionPatient).empty()) return "has no Image Position (Patient)";
  return "";
}

/// Returns a series of just that frame.
DicomSeries read_slice(const fs::path& file, const DataSet& attributes, Extent matrix, int frame) {
  const auto numbers = [&](dicom::Tag tag, std::string_view name, std::size_t count) {
    std::vector<double> values = attributes.numbers(tag);
    if (values.size() == count) return values;
    fail_in(file, "has no valid {} for frame {}; export the CT again", name, frame);
  };
  const std::vector<double> position = numbers(DCM_ImagePositionPatient, "Image Position (Patient)", 3);
  const std::vector<double> cosines = numbers(DCM_ImageOrientationPatient, "Image Orientation (Patient)", 6);
  const std::vector<double> spacing_mm = numbers(DCM_PixelSpacing, "Pixel Spacing", 2);  // rows first
  const Millimetres along_row{cosines[0], cosines[1], cosines[2]};
  const Millimetres along_column{cosines[3], cosines[4], cosines[5]};
  if (std::abs(length(cross(along_row, along_column)) - 1) > 0.01 ||
      std::min(spacing_mm[0], spacing_mm[1]) <= 0) {
    fail_as_damaged(file, "its Image Orientation (Patient) or Pixel Spacing is impossible");
  }
  return {attributes.text(DCM_SeriesInstanceUID) + patient_of(attributes),
          fmt::format("series {} {:?}", attributes.number(DCM_SeriesNumber).value_or(0),
                      attributes.text(DCM_SeriesDescription).substr(0, 64)),
          matrix,
          along_row * (spacing_mm[1] / length(along_row)),
          along_column * (spacing_mm[0] / length(along_column)),
          {{file, frame, attributes.text(DCM_SOPInstanceUID), {position[0], position[1], position[2]}}}};
}

bool belong_together(const DicomSeries& a, const DicomSeries& b) {
  const auto are_close = [](const Millimetres& p, const Millimetres& q) {
    return length(p - q) <= 5e-4 * length(p);
  };
  return a.uid == b.uid && a.matrix == b.matrix && are_close(a.to_next_column, b.to_next_column) &&
         are_close(a.to_next_row, b.to_next_row);
}

/// Sorts the slices of files into series.
class SeriesSorter {
 public:
  explicit SeriesSorter(Modalities modalities) : modalities_(modalities) {}

  void add_slices(const File& input) {
    const fs::path& file = input.path();
    const dicom::PixelLayout layout = read_layout(input);
    if (layout.frames > 1 && input.frames_with_groups() == 0) {
      fail_in(file, "has {} frames, but no position for each; export it as slices or as enhanced CT",
              layout.frames);
    }
    if (layout.frames > 1 && input.frames_with_groups() != layout.frames) {
      fail_as_damaged(file, "its functional groups do not match its Number of Frames");
    }
    for (int frame = 0; frame < layout.frames; ++frame) {
      DicomSeries single = read_slice(file, input.attributes(frame), layout.raster.matrix, frame);
      const auto found = std::find_if(series_.begin(), series_.end(), [&](const DicomSeries& known) {
        return belong_together(known, single);
      });
      if (found == series_.end()) {
        series_.push_back(std::move(single));
      } else {
        found->slices.push_back(std::move(single.slices.front()));
      }
    }
  }

  /// Adds the slices of that series from the files beside `named`.
  void add_neighbours(const fs::path& named, std::string_view series_uid) {
    for (const fs::path& file : list_files(named.parent_path(), 0)) {
      if (file.filename() != named.filename()) add_file(file, series_uid);
    }
  }

  void add_folder(const fs::path& folder) {
    // Media have a folder each for DICOM, the patient, the study and the series.
    constexpr int kLevelsBelow = 4;
    for (const fs::path& file : list_files(folder, kLevelsBelow)) add_file(file, std::nullopt);
  }

  /// Returns the series to which the first slice belongs.
  DicomSeries first_series(Notes& notes) {
    say_what_is_left_out(series_.front(), notes);
    return series_.front();
  }

  /// Lone slices are reference pictures and the like, and give way to a stack.
  DicomSeries only_series(const fs::path& path, Notes& notes) {
    if (series_.empty()) {
      fail_in(path, "holds no DICOM CT slices{}; name a volume's file, or the folder of its slices",
              ignored_ == 0 ? "" : fmt::format(" ({})", first_ignored_));
    }
    const auto stacks = std::stable_partition(series_.begin(), series_.end(),
                                              [](const DicomSeries& one) { return one.slices.size() > 1; }) -
                        series_.begin();
    if (stacks > 1 || (stacks == 0 && series_.size() > 1))
      fail_as_ambiguous(path, stacks == 0 ? series_.size() : stacks);
    return first_series(notes);
  }

 private:
  void add_file(const fs::path& file, std::optional<std::string_view> series_uid) {
    std::string reason = "is not DICOM";
    if (dicom::has_signature(InputFile(file))) {
      const File input(file);
      const std::string uid = input.attributes().text(DCM_SeriesInstanceUID);
      const bool is_foreign = series_uid && uid != *series_uid;
      if (is_foreign && !uid.empty()) return;  // A file without a UID may be a slice that was cut short.
      reason = why_no_slice(input, modalities_);
      if (is_foreign) return;
      if (reason.empty()) return add_slices(input);
    }
    if (ignored_++ == 0) first_ignored_ = fmt::format("{:?} {}", file.filename().string(), reason);
  }

  void say_what_is_left_out(const DicomSeries& chosen, Notes& notes) const {
    if (ignored_ > 0)
      notes.say(
          fmt::format("files beside the CT's slices that are ignored ({}): {}", first_ignored_, ignored_));
    for (const DicomSeries& other : series_) {
      if (&other == &chosen) continue;
      for (std::size_t i = 0; i < other.slices.size(); ++i)
        notes.count("slices of another series, size or orientation, which are ignored");
    }
  }

  [[noreturn]] void fail_as_ambiguous(const fs::path& path, std::size_t count) const {
    constexpr std::size_t kMostListed = 12;
    std::vector<std::string> entries;
    for (const DicomSeries& one : std::span(series_).first(std::min(count, kMostListed))) {
      entries.push_back(fmt::format("{} ({} slices, such as {:?})", one.title, one.slices.size(),
                                    one.slices.front().file.string()));
    }
    fail_in(path, "holds {} stacks of slices: {}{}; name a slice of the one to use", count,
            fmt::join(entries, ", "), count > kMostListed ? " and more" : "");
  }

  Modalities modalities_;
  std::vector<DicomSeries> series_;
  int ignored_ = 0;
  std::string first_ignored_;  // the first file that was ignored, and why
};

}  // namespace

bool leads_to_dicom_series(const fs::path& file) {
  const File input(file);
  return input.is_directory() || why_no_slice(input, Modalities::kAny).empty();
}

DicomSeries find_dicom_series(const fs::path& path, Modalities modalities, Notes& notes) {
  SeriesSorter sorter(modalities);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    sorter.add_folder(path);
    return sorter.only_series(path, notes);
  }
  const File input(path);
  const DataSet attributes = input.attributes();
  if (input.is_directory()) {
    sorter.add_folder(path.parent_path());
    return sorter.only_series(path, notes);
  }
  if (const std::string reason = why_no_slice(input, modalities); !reason.empty()) {
    fail_in(path, "{}; name a slice of a CT, or its folder", reason);
  }
  sorter.add_slices(input);
  const bool has_many_frames = attributes.number(DCM_NumberOfFrames).value_or(1) > 1;
  if (!has_many_frames || !attributes.text(DCM_ConcatenationUID).empty()) {
    sorter.add_neighbours(path, attributes.text(DCM_SeriesInstanceUID));
  }
  return has_many_frames ? sorter.only_series(path, notes) : sorter.first_series(notes);
}

}  // namespace tactus::io
