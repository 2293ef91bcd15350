#include "io/volume/dicom_series.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "io/dicom/image_attributes.hpp"
#include "io/dicom/parser.hpp"
#include "io/fail.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;
using dicom::DataSet;
using dicom::Parser;

constexpr std::string_view kCtImageClasses = "1.2.840.10008.5.1.4.1.1.2";

/// Regular files that are not hidden, in natural order.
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

/// Empty if the file holds slices. One that should, but was cut short, is an Error.
std::string why_no_slice(const fs::path& file, const Parser& parser, Modalities modalities) {
  const DataSet& attributes = parser.attributes();
  if (!parser.has_pixels()) {
    const std::string_view sop_class = attributes.text(dicom::kMediaStorageClassUid);
    const bool is_ct_image =
        sop_class == kCtImageClasses || sop_class.starts_with(fmt::format("{}.", kCtImageClasses));
    if (is_ct_image || attributes.elements.empty()) fail_as_damaged(file, "it has no pixel data");
    return "has no pixel data";
  }
  // Cone-beam CT from a C-arm comes as XA, and converters write OT.
  const std::string_view modality = attributes.text(dicom::kModality);
  if (modalities == Modalities::kCt && !modality.empty() && modality != "CT" && modality != "XA" &&
      modality != "OT") {
    return fmt::format("is of the modality {:?}", modality.substr(0, 16));
  }
  if (attributes.text(dicom::kImageType).find("LOCALIZER") != std::string_view::npos) return "is a localizer";
  if (attributes.number(dicom::kSamplesPerPixel).value_or(1) != 1 ||
      attributes.text(dicom::kPhotometric) == "PALETTE COLOR") {
    return "is in colour";
  }
  if (holder_of(attributes, dicom::kImagePosition).text(dicom::kImagePosition).empty())
    return "has no Image Position (Patient)";
  return "";
}

/// A series of just that frame.
DicomSeries read_slice(const fs::path& file, const DataSet& attributes, Extent matrix, int frame) {
  const auto numbers = [&](dicom::Tag tag, std::string_view name, std::size_t count) {
    std::vector<double> values = holder_of(attributes, tag, frame).numbers(tag);
    if (values.size() == count) return values;
    fail_in(file, "has no valid {} for frame {}; export the CT again", name, frame + 1);
  };
  const std::vector<double> position = numbers(dicom::kImagePosition, "Image Position (Patient)", 3);
  const std::vector<double> cosines = numbers(dicom::kImageOrientation, "Image Orientation (Patient)", 6);
  const std::vector<double> spacing_mm = numbers(dicom::kPixelSpacing, "Pixel Spacing", 2);  // rows first
  const Millimetres along_row{cosines[0], cosines[1], cosines[2]};
  const Millimetres along_column{cosines[3], cosines[4], cosines[5]};
  if (std::abs(length(cross(along_row, along_column)) - 1) > 0.01 ||
      std::min(spacing_mm[0], spacing_mm[1]) <= 0) {
    fail_as_damaged(file, "its Image Orientation (Patient) or Pixel Spacing is impossible");
  }
  return {std::string(attributes.text(dicom::kSeriesUid)),
          fmt::format("series {} {:?}", attributes.number(dicom::kSeriesNumber).value_or(0),
                      attributes.text(dicom::kSeriesDescription).substr(0, 64)),
          matrix,
          along_row * (spacing_mm[1] / length(along_row)),
          along_column * (spacing_mm[0] / length(along_column)),
          {{file,
            frame,
            std::string(attributes.text(dicom::kSopInstanceUid)),
            {position[0], position[1], position[2]}}}};
}

bool belong_together(const DicomSeries& a, const DicomSeries& b) {
  const auto are_close = [](const Millimetres& p, const Millimetres& q) {
    return length(p - q) <= 5e-4 * length(p);
  };
  return a.uid == b.uid && a.matrix == b.matrix && are_close(a.to_next_column, b.to_next_column) &&
         are_close(a.to_next_row, b.to_next_row);
}

/// Sorts the slices of files into series.
class Catalogue {
 public:
  explicit Catalogue(Modalities modalities) : modalities_(modalities) {}

  /// Only here are long sequences kept whole: those of contours can exceed the limit.
  void add_slices(const fs::path& file) {
    const Parser parser(file, Parser::Items::kAll);
    const DataSet& attributes = parser.attributes();
    const dicom::PixelLayout layout = read_layout(file, attributes);
    if (layout.frames > 1 && attributes.items(dicom::kPerFrameGroups).empty()) {
      fail_in(file, "has {} frames, but no position for each; export it as slices or as enhanced CT",
              layout.frames);
    }
    if (layout.frames > 1 && std::ssize(attributes.items(dicom::kPerFrameGroups)) != layout.frames) {
      fail_as_damaged(file, "its functional groups do not match its Number of Frames");
    }
    for (int frame = 0; frame < layout.frames; ++frame) {
      DicomSeries single = read_slice(file, attributes, layout.raster.matrix, frame);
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

  /// To which the first slice belongs.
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
      const Parser parser(file);
      const std::string_view uid = parser.attributes().text(dicom::kSeriesUid);
      const bool is_foreign = series_uid && uid != *series_uid;
      if (is_foreign && !uid.empty()) return;  // one without may be a slice that was cut short
      reason = why_no_slice(file, parser, modalities_);
      if (is_foreign) return;
      if (reason.empty()) return add_slices(file);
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
  std::string first_ignored_;  // and why
};

}  // namespace

bool leads_to_dicom_series(const fs::path& file) {
  const Parser parser(file);
  return parser.is_directory() || why_no_slice(file, parser, Modalities::kAny).empty();
}

DicomSeries find_dicom_series(const fs::path& path, Modalities modalities, Notes& notes) {
  Catalogue catalogue(modalities);
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    catalogue.add_folder(path);
    return catalogue.only_series(path, notes);
  }
  const Parser parser(path);
  const DataSet& attributes = parser.attributes();
  if (parser.is_directory()) {
    catalogue.add_folder(path.parent_path());
    return catalogue.only_series(path, notes);
  }
  if (const std::string reason = why_no_slice(path, parser, modalities); !reason.empty()) {
    fail_in(path, "{}; name a slice of a CT, or its folder", reason);
  }
  catalogue.add_slices(path);
  const bool has_many_frames = attributes.number(dicom::kNumberOfFrames).value_or(1) > 1;
  if (!has_many_frames || !attributes.text(dicom::kConcatenationUid).empty()) {
    catalogue.add_neighbours(path, attributes.text(dicom::kSeriesUid));
  }
  return has_many_frames ? catalogue.only_series(path, notes) : catalogue.first_series(notes);
}

}  // namespace tactus::io
