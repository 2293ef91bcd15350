#include "io/detector/folder_listing.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "io/dicom/run.hpp"
#include "io/fail.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

Exposure exposure_by_name(const fs::path& path) {
  const std::string name = lower_case(path.filename().native());
  if (name.starts_with("dark")) return Exposure::kDark;
  return name.starts_with("flat") || name.starts_with("white") ? Exposure::kFlat : Exposure::kImage;
}

/// As in "head_dark_01.tif".
Exposure exposure_by_word(const fs::path& path) {
  const std::string name = lower_case(path.stem().native());
  for (const std::string_view word : split(name, " _-.0123456789")) {
    if (word == "dark" || word == "darks") return Exposure::kDark;
    if (word == "flat" || word == "flats" || word == "flatfield") return Exposure::kFlat;
  }
  return Exposure::kImage;
}

bool is_image(const FrameFile& file) { return file.exposure == Exposure::kImage; }

/// One folder, without what lies below it.
struct Listing {
  Listing(const fs::path& folder, Exposure exposure) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      add(entry->path(), exposure);
    }
    if (error) fail_in(folder, "cannot be listed ({}); check the permissions", error.message());
  }

  void add(const fs::path& path, Exposure exposure) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (path.filename().native().starts_with('.') || path.filename() == "DICOMDIR" || fs::is_other(status)) {
      ignored.push_back(path);
    } else if (fs::is_directory(status)) {
      folders.push_back(path);
    } else if (OpenDetectorReader* open = picture_reader_for(InputFile(path))) {
      files.push_back({path, exposure == Exposure::kImage ? exposure_by_name(path) : exposure, open});
    } else {
      ignored.push_back(path);
      // Passing over a frame that was cut short would shift all later ones.
      const std::string extension = lower_case(path.extension().native());
      if (extension == ".png" || extension == ".tif" || extension == ".tiff" || extension == ".dcm") {
        fail_in(path, "is empty or damaged; copy it again, or move it out of the folder");
      }
    }
  }

  void include(const fs::path& folder, Exposure exposure) {
    const Listing inner(folder, exposure);
    files.insert(files.end(), inner.files.begin(), inner.files.end());
    ignored.insert(ignored.end(), inner.ignored.begin(), inner.ignored.end());
    ignored.insert(ignored.end(), inner.folders.begin(), inner.folders.end());
  }

  /// A word that leaves no images is part of the run's name, as in "run_flat_panel_01.tif".
  void find_exposures_within_names() {
    const auto stays_image = [](const FrameFile& file) {
      return is_image(file) && exposure_by_word(file.path) == Exposure::kImage;
    };
    if (std::ranges::none_of(files, stays_image)) return;
    for (FrameFile& file : files) {
      if (is_image(file)) file.exposure = exposure_by_word(file.path);
    }
  }

  /// Images of a rarer format are previews and the like.
  void keep_commonest_format() {
    const auto images_in = [&](OpenDetectorReader* open) {
      return std::count_if(files.begin(), files.end(),
                           [&](const FrameFile& file) { return is_image(file) && file.open == open; });
    };
    OpenDetectorReader* const commonest = std::max(
        {open_dicom, open_tiff, open_png}, [&](auto a, auto b) { return images_in(a) < images_in(b); });
    const auto is_stray = [&](const FrameFile& file) { return is_image(file) && file.open != commonest; };
    for (const FrameFile& file : files) {
      if (is_stray(file)) ignored.push_back(file.path);
    }
    std::erase_if(files, is_stray);
  }

  std::vector<FrameFile> files;
  std::vector<fs::path> folders;
  std::vector<fs::path> ignored;
};

bool comes_before(const FrameFile& a, const FrameFile& b) {
  if (a.exposure == b.exposure) return naturally_before(a.path.native(), b.path.native());
  return a.exposure == Exposure::kDark || b.exposure == Exposure::kImage;
}

}  // namespace

std::vector<FrameFile> list_frame_files(const fs::path& folder, Notes& notes) {
  Listing listing(folder, Exposure::kImage);
  std::vector<fs::path> others;
  for (const fs::path& inner : listing.folders) {
    const Exposure exposure = exposure_by_name(inner);
    exposure == Exposure::kImage ? others.push_back(inner) : listing.include(inner, exposure);
  }
  if (others.size() == 1 && std::none_of(listing.files.begin(), listing.files.end(), is_image)) {
    listing.include(others.front(), Exposure::kImage);
  } else {
    listing.ignored.insert(listing.ignored.end(), others.begin(), others.end());
  }
  listing.find_exposures_within_names();
  listing.keep_commonest_format();
  if (listing.files.empty()) {
    fail_in(folder, "holds no PNG, TIFF or DICOM files; name a file, or the folder that holds the frames");
  }

  if (!listing.ignored.empty()) {
    const fs::path& example = *std::min_element(listing.ignored.begin(), listing.ignored.end());
    notes.say(fmt::format("hidden or unrelated entries of the folder are ignored, such as {:?}: {}",
                          example.filename().string(), listing.ignored.size()));
  }
  for (const FrameFile& file : listing.files) {
    if (!is_image(file)) notes.count("files taken as darks or flats by their names");
  }
  std::sort(listing.files.begin(), listing.files.end(), comes_before);
  const std::span images(std::ranges::find_if(listing.files, is_image), listing.files.end());
  if (images.size() > 1 && images.front().open == open_dicom) dicom::sort_by_instance(images, notes);
  return std::move(listing.files);
}

}  // namespace tactus::io
