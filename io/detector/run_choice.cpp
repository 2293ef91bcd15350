#include "io/detector/run_choice.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "io/detector/name_numbers.hpp"
#include "io/fail.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/metaimage/format.hpp"
#include "io/formats/picture/format.hpp"
#include "io/formats/tiff/format.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHexadecimalDigits = "0123456789abcdef";
constexpr std::string_view kPreviewWords =
    "preview previews thumb thumbs thumbnail thumbnails overview overlay montage screenshot defects";
constexpr std::string_view kDerivedWords =
    "reco recon recons reconstruction reconstructions reconstructed sino sinos sinogram sinograms";

/// Beamlines take the first view again, or the one opposite, to find the axis.
bool is_axis_view(const fs::path& path) {
  const std::string name = lower_case(path.filename().native());
  for (const std::string_view unit : {"deg", "\u00b0"}) {
    const std::size_t at = name.find(unit);
    if (at == 0 || at == std::string::npos) continue;
    const std::size_t end = name.find_last_not_of("_- ", at - 1) + 1;
    const std::string_view before = std::string_view(name).substr(0, end);
    const std::optional<double> degrees =
        parse_number(before.substr(before.find_last_not_of("0123456789.") + 1));
    if (degrees == 0 || degrees == 180 || degrees == 360) return true;
  }
  return false;
}

bool has_digit(std::string_view name) { return std::ranges::any_of(name, is_digit); }

/// What the files of a run have in common: their folder, and their names without the numbers.
std::string name_pattern(const fs::path& path) {
  std::string pattern = path.parent_path().native() + '/';
  const std::string stem = lower_case(picture_stem(path));
  for (const std::string_view part : split(stem, " _-.")) {
    // A random identifier is a number too.
    if (part.size() >= 8 && part.find_first_not_of(kHexadecimalDigits) == std::string_view::npos) continue;
    for (const std::string& word : words_of(part)) pattern += word + ' ';
  }
  return pattern;
}

Stems stems_of(const std::vector<FrameFile>& files) {
  Stems stems;
  for (const FrameFile& file : files) stems.push_back(picture_stem(file.path));
  return stems;
}

/// The files of one pattern, or all of DICOM, whose names mean nothing.
struct NameGroup {
  std::vector<FrameFile> files;
  DetectorHeader header = {};  ///< the first file's header, except for DICOM

  const fs::path& first() const { return files.front().path; }
  bool is_dicom() const { return files.front().open == open_dicom; }
  bool is_series() const { return files.size() > 1 || is_dicom() || header.is_stack; }
  bool has_word_of(std::string_view words) const {
    return !is_dicom() && has_word(picture_stem(first()), words);
  }
  OpenDetectorReader* format() const { return files.front().open; }
  bool has_bytes() const { return header.first.coding.highest == 255; }
  bool has_size_of(const NameGroup& other) const { return header.first.matrix == other.header.first.matrix; }
  /// Whether its pictures could be frames of the other, by their size and depth.
  bool looks_like(const NameGroup& other) const {
    return has_size_of(other) && has_bytes() == other.has_bytes();
  }
  /// Whether they are photos beside a detector's pictures, however many of each there are.
  bool is_photos_beside(const NameGroup& other) const {
    return format() == open_jpeg && (other.is_dicom() || (!other.has_bytes() && !has_size_of(other)));
  }
  /// Whether they are a few plots or the like beside the other.
  bool illustrates(const NameGroup& other) const {
    return has_bytes() && format() != open_tiff && other.format() != open_jpeg &&
           format() != other.format() && !looks_like(other) && files.size() < other.files.size();
  }
  /// Cameras go on from the stack run.tif with run_1.tif, and desktops from image.png with image (2).png.
  bool goes_on_in(const NameGroup& numbered) const {
    if (header.is_stack || numbered.header.is_stack) return header.is_stack == numbered.header.is_stack;
    const std::string stem = picture_stem(numbered.first());
    const std::vector<std::string_view> words = split(stem, " _-()");
    return looks_like(numbered) && is_among(words.back(), "1 2");
  }
};

/// Groups the files by their patterns, and by whether they have a number.
std::map<std::string, NameGroup> group_by_pattern(const std::vector<FrameFile>& images) {
  // The letters of a hexadecimal counter are no words.
  std::map<std::string, std::vector<FrameFile>> by_start;
  for (const FrameFile& file : images) {
    const std::string stem = lower_case(picture_stem(file.path));
    const std::string start = stem.substr(0, stem.find_last_not_of(kHexadecimalDigits) + 1);
    by_start[file.path.parent_path() / start].push_back(file);
  }
  std::map<std::string, NameGroup> groups;
  for (const auto& [start, files] : by_start) {
    const bool is_hexadecimal = count_in_hexadecimal(stems_of(files));
    for (const FrameFile& file : files) {
      const std::string pattern = name_pattern(file.path) + (has_digit(picture_stem(file.path)) ? "#" : "");
      groups[file.open == open_dicom ? "" : is_hexadecimal ? start + "#x" : pattern].files.push_back(file);
    }
  }
  return groups;
}

std::vector<NameGroup> group_by_name(const std::vector<FrameFile>& images) {
  std::vector<NameGroup> groups;
  for (auto& [pattern, group] : group_by_pattern(images)) {
    std::ranges::sort(group.files, is_named_before);
    Notes unheard;
    if (!group.is_dicom()) group.header = group.format()(group.first(), unheard)->header();
    if (!groups.empty() && !groups.back().is_dicom() &&
        name_pattern(groups.back().first()) + '#' == pattern && groups.back().goes_on_in(group)) {
      groups.back().files.insert(groups.back().files.end(), group.files.begin(), group.files.end());
    } else {
      groups.push_back(std::move(group));
    }
  }
  return groups;
}

[[noreturn]] void fail_as_two_runs(const fs::path& folder, const fs::path& one, const fs::path& other) {
  fail_in(folder,
          "holds more than one run by the names, as of {:?} and {:?}; give each run its own folder, or name "
          "the frames of one run alike, with one counter",
          one.lexically_relative(folder).string(), other.lexically_relative(folder).string());
}

/// Throws an Error if the numbers show a second run, or that slices are missing.
void sort_series(const fs::path& folder, RunOf kind, std::vector<FrameFile>& files) {
  std::vector<FrameFile> sorted;
  for (const std::size_t index : order_by_numbers(stems_of(files))) sorted.push_back(files[index]);
  files = std::move(sorted);
  const Stems stems = stems_of(files);
  if (const auto restart = find_restart(stems))
    fail_as_two_runs(folder, files.front().path, files[*restart].path);
  if (const auto gap = kind == RunOf::kSlices ? find_gap(stems) : std::nullopt) {
    fail_in(folder, "lacks slices between {:?} and {:?}; copy them too, or number the slices evenly",
            files[*gap - 1].path.filename().string(), files[*gap].path.filename().string());
  }
}

/// Keeps each name among the files of one pattern in the commonest format only.
void drop_copies_of_pattern(std::vector<FrameFile>& files, std::vector<fs::path>& ignored) {
  std::vector<OpenDetectorReader*> formats;
  for (const FileFormat& format : file_formats()) {
    if (format.is_picture) formats.push_back(format.open_frames);
  }
  // JPEG has lost detail, so it wins only where the others are a few exports.
  std::ranges::stable_sort(formats, std::greater(), [&](OpenDetectorReader* open) {
    return std::ranges::count(files, open, &FrameFile::open) * (open == open_jpeg ? 1 : 2);
  });
  std::ranges::stable_sort(files, {},
                           [&](const FrameFile& file) { return std::ranges::find(formats, file.open); });
  std::map<std::string, OpenDetectorReader*> best;
  for (const FrameFile& file : files) best.try_emplace(picture_stem(file.path), file.open);
  const auto is_copy = [&](const FrameFile& file) { return best.at(picture_stem(file.path)) != file.open; };
  const bool are_jpegs_copies = std::ranges::any_of(
      files, [&](const FrameFile& file) { return file.open == open_jpeg && is_copy(file); });
  std::vector<FrameFile> kept;
  for (const FrameFile& file : files) {
    const bool is_spare = is_copy(file) || (file.open == open_jpeg && are_jpegs_copies);
    is_spare ? ignored.push_back(file.path) : kept.push_back(file);
  }
  files = std::move(kept);
}

/// Passing over a frame would shift all later ones.
void refuse_unread_frames(const std::vector<FrameFile>& run, const std::vector<fs::path>& ignored) {
  std::set<std::string> stems;
  for (const FrameFile& file : run) stems.insert(picture_stem(file.path));
  for (const fs::path& path : ignored) {
    const fs::path bare = fs::path(path).replace_extension();
    if (is_among(lower_case(path.extension().native()), ".bmp .gif .webp .jp2 .pgm .edf .fits .mha .mhd") &&
        has_digit(bare.filename().native()) && name_pattern(bare) == name_pattern(run.front().path) &&
        !stems.contains(bare.filename())) {
      fail_in(path, "is named like the frames, but has another format; convert it, or move it elsewhere");
    }
  }
}

}  // namespace

bool is_named_as_picture(const fs::path& path) {
  return format_by_extension(lower_case(path.native()), &FileFormat::is_picture) != nullptr;
}

std::string picture_stem(const fs::path& path) {
  const bool is_known = is_named_as_picture(path) || is_named_as_metaimage(path);
  return is_known ? picture_stem(path.stem()) : path.filename().string();
}

bool is_named_as_product(const fs::path& path) {
  const std::string name = picture_stem(path);
  return has_word(name, kPreviewWords) || has_word(name, kDerivedWords);
}

bool is_named_as_extra(const fs::path& path) { return is_axis_view(path) || is_named_as_product(path); }

bool are_few_views(std::size_t count, std::size_t of_run) {
  return count == 1 ? of_run > 1 : 4 * count < of_run;
}

void drop_copies(std::vector<FrameFile>& files, std::vector<fs::path>& ignored) {
  std::map<std::string, std::vector<FrameFile>> by_pattern;
  for (const FrameFile& file : std::exchange(files, {})) by_pattern[name_pattern(file.path)].push_back(file);
  for (auto& [pattern, alike] : by_pattern) {
    drop_copies_of_pattern(alike, ignored);
    files.insert(files.end(), alike.begin(), alike.end());
  }
}

bool may_be_run(const std::vector<FrameFile>& images) {
  int lone_pictures = 0;
  for (const NameGroup& group : group_by_name(images)) {
    if (!group.is_dicom() && is_named_as_extra(group.first())) continue;
    if (group.is_series()) return true;
    if (group.format() != open_jpeg) ++lone_pictures;
  }
  return lone_pictures > 1;
}

void keep_one_run(const fs::path& folder, RunOf kind, std::vector<FrameFile>& images,
                  std::vector<fs::path>& ignored) {
  if (images.empty()) return;
  std::vector<NameGroup> groups = group_by_name(images);
  const auto ignore = [&](const NameGroup& group) {
    for (const FrameFile& file : group.files) ignored.push_back(file.path);
  };
  // A series does not give way to lone pictures, since its word may be part of the run's own name.
  const auto drop = [&](const auto& is_extra) {
    std::vector<NameGroup> kept;
    std::vector<NameGroup> extras;
    for (const NameGroup& group : groups) (is_extra(group) ? extras : kept).push_back(group);
    if (kept.empty()) return;
    const bool keeps_series = std::ranges::any_of(kept, &NameGroup::is_series);
    for (const NameGroup& group : extras) {
      group.is_series() && !keeps_series ? kept.push_back(group) : ignore(group);
    }
    groups = std::move(kept);
  };
  const auto has_series = [&] { return std::ranges::any_of(groups, &NameGroup::is_series); };
  drop([](const NameGroup& group) { return group.has_word_of(kPreviewWords); });
  if (kind == RunOf::kViews) {
    drop([](const NameGroup& group) { return group.has_word_of(kDerivedWords); });
    // Many files of such a name are a scan. SkyScan saves some of its views again in NAME_arc.tif.
    drop([&](const NameGroup& group) {
      const bool is_named_so = std::ranges::all_of(group.files, is_axis_view, &FrameFile::path) ||
                               (group.files.size() == 1 && picture_stem(group.first()).ends_with("arc"));
      return !group.is_dicom() && !group.header.is_stack && is_named_so && has_series() &&
             are_few_views(group.files.size(), images.size());
    });
    // These words may also mean a recording or a sample.
    drop([&](const NameGroup& group) {
      const Extent matrix = group.header.first.matrix;
      return group.has_word_of("rec slice slices") && matrix.width == matrix.height &&
             std::ranges::count_if(groups, [&](const NameGroup& other) { return other.looks_like(group); }) ==
                 1;
    });
  }
  const std::vector<NameGroup> candidates = groups;
  std::erase_if(groups, [&](const NameGroup& group) {
    const bool is_aside = std::ranges::any_of(candidates, [&](const NameGroup& other) {
      return group.is_photos_beside(other) || group.illustrates(other);
    });
    if (is_aside) ignore(group);
    return is_aside;
  });
  std::map<OpenDetectorReader*, std::size_t> of_format;
  for (const NameGroup& group : groups) of_format[group.format()] += group.files.size();
  const NameGroup run = *std::ranges::max_element(groups, {}, [&](const NameGroup& group) {
    OpenDetectorReader* const open = group.format();
    return std::tuple(group.is_series(), group.is_series() || open != open_jpeg, of_format[open],
                      open == open_tiff);
  });
  // Lone pictures of one format, such as ap.png and lateral.png, are a run.
  const auto belongs = [&](const NameGroup& group) {
    return run.is_series() ? group.first() == run.first() : group.format() == run.format();
  };
  drop([&](const NameGroup& group) {
    return !belongs(group) && !group.is_series() && !group.looks_like(run);
  });
  images.clear();
  for (const NameGroup& group : groups) {
    if (!belongs(group)) fail_as_two_runs(folder, run.first(), group.first());
    images.insert(images.end(), group.files.begin(), group.files.end());
  }
  std::ranges::sort(images, is_named_before);
  if (run.is_dicom()) return;
  if (run.is_series()) sort_series(folder, kind, images);
  refuse_unread_frames(images, ignored);
}

}  // namespace tactus::io
