#include "io/detector/run_choice.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "io/fail.hpp"
#include "io/text.hpp"

namespace tactus::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPreviewWords =
    "preview previews thumb thumbs thumbnail thumbnails overview overlay montage screenshot defects";
constexpr std::string_view kDerivedWords =
    "reco recon recons reconstruction reconstructions reconstructed sino sinos sinogram sinograms";

/// The view opposite the first, from which beamlines find the axis.
bool is_opposite_view(const fs::path& path) {
  std::string name = lower_case(path.filename().native());
  std::erase_if(name, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return name.find("180deg") != std::string::npos;
}

bool has_digit(std::string_view name) { return std::ranges::any_of(name, is_digit); }

/// What the files of a run have in common: their folder, and their names without the numbers.
std::string name_pattern(const fs::path& path) {
  std::string pattern = path.parent_path().native() + '/';
  for (const std::string& word : words_of(lower_case(picture_stem(path)))) pattern += word + ' ';
  return pattern;
}

/// The files of one pattern, or all of DICOM, whose names mean nothing.
struct NameGroup {
  std::vector<FrameFile> files;
  DetectorHeader header = {};  ///< of the first, but not for DICOM

  const fs::path& first() const { return files.front().path; }
  bool is_dicom() const { return files.front().open == open_dicom; }
  bool is_series() const { return files.size() > 1 || is_dicom() || header.is_stack; }
  bool has_word_of(std::string_view words) const {
    return !is_dicom() && has_word(picture_stem(first()), words);
  }
  /// Whether its pictures could be frames of the other, by their size and depth.
  bool looks_like(const NameGroup& other) const {
    const auto has_bytes = [](const NameGroup& group) { return group.header.first.coding.highest == 255; };
    return header.first.matrix == other.header.first.matrix && has_bytes(*this) == has_bytes(other);
  }
};

std::vector<NameGroup> group_by_name(std::vector<FrameFile> images) {
  std::ranges::sort(images, is_named_before);
  std::map<std::string, NameGroup> by_pattern;
  for (const FrameFile& file : images) {
    const std::string counter = has_digit(picture_stem(file.path)) ? "#" : "";
    by_pattern[file.open == open_dicom ? "" : name_pattern(file.path) + counter].files.push_back(file);
  }
  std::vector<NameGroup> groups;
  for (auto& [pattern, group] : by_pattern) {
    Notes unheard;
    if (!group.is_dicom()) group.header = group.files.front().open(group.first(), unheard)->header();
    // Cameras go on from the stack run.tif with run_1.tif.
    if (!groups.empty() && groups.back().header.is_stack && group.header.is_stack &&
        name_pattern(groups.back().first()) + '#' == pattern) {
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

/// As in run1_001, run1_002, run2_001, run2_002. Decimals, angles and times of day pass.
void refuse_restarting_counter(const fs::path& folder, const std::vector<FrameFile>& files) {
  constexpr std::string_view kDigits = "0123456789";
  std::string ending = picture_stem(files.front().path);  // that all have, and so no part of the counter
  for (const FrameFile& file : files) {
    const std::string stem = picture_stem(file.path);
    ending.erase(ending.begin(),
                 std::mismatch(ending.rbegin(), ending.rend(), stem.rbegin(), stem.rend()).first.base());
  }
  ending.erase(0, ending.find_first_not_of(kDigits));
  std::map<std::string, std::vector<std::pair<double, fs::path>>> by_start;
  for (const FrameFile& file : files) {
    std::string stem = lower_case(picture_stem(file.path));
    stem.resize(stem.size() - ending.size());
    const std::size_t start = stem.find_last_not_of(kDigits) + 1;
    const bool is_decimal = start > 1 && stem.size() == start + 1 && is_digit(stem[start - 2]) &&
                            (stem[start - 1] == '.' || stem[start - 1] == ',');
    if (is_decimal) return;
    by_start[stem.substr(0, start)].emplace_back(parse_number(stem.substr(start)).value_or(-1), file.path);
  }
  std::vector<fs::path> firsts;
  for (const auto& [start, counted] : by_start) {
    if (counted[0].first < 0 || counted[0].first > 1) return;
    if (counted.size() > 1 && counted[1].first == counted[0].first + 1) firsts.push_back(counted[0].second);
  }
  if (firsts.size() > 1) fail_as_two_runs(folder, firsts[0], firsts[1]);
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
  return is_among(lower_case(path.extension().native()), ".png .tif .tiff .dcm .jpg .jpeg");
}

std::string picture_stem(const fs::path& path) {
  const bool is_known = is_named_as_picture(path) || is_among(path.extension().native(), ".mha .mhd");
  return is_known ? picture_stem(path.stem()) : path.filename().string();
}

bool is_named_as_extra(const fs::path& path) {
  const std::string name = picture_stem(path);
  return is_opposite_view(path) || has_word(name, kPreviewWords) || has_word(name, kDerivedWords);
}

void drop_copies(std::vector<FrameFile>& files, std::vector<fs::path>& ignored) {
  std::array formats{open_dicom, open_tiff, open_png, open_jpeg};
  std::ranges::stable_sort(formats, std::greater(), [&](OpenDetectorReader* open) {
    return std::ranges::count(files, open, &FrameFile::open);
  });
  std::ranges::stable_sort(files, {},
                           [&](const FrameFile& file) { return std::ranges::find(formats, file.open); });
  std::map<fs::path, OpenDetectorReader*> best;
  std::vector<FrameFile> kept;
  for (const FrameFile& file : files) {
    const fs::path name = file.path.parent_path() / picture_stem(file.path);
    const bool is_best = best.try_emplace(name, file.open).first->second == file.open;
    is_best ? kept.push_back(file) : ignored.push_back(file.path);
  }
  files = std::move(kept);
}

bool may_be_run(const std::vector<FrameFile>& images) {
  int lone_pictures = 0;
  for (const NameGroup& group : group_by_name(images)) {
    if (!group.is_dicom() && is_named_as_extra(group.first())) continue;
    if (group.is_series()) return true;
    if (group.files.front().open != open_jpeg) ++lone_pictures;
  }
  return lone_pictures > 1;
}

void keep_one_run(const fs::path& folder, RunOf kind, std::vector<FrameFile>& images,
                  std::vector<fs::path>& ignored) {
  if (images.empty()) return;
  std::vector<NameGroup> groups = group_by_name(images);
  // A series does not give way to lone pictures, since its word may be part of the run's own name.
  const auto drop = [&](const auto& is_extra) {
    std::vector<NameGroup> kept;
    std::vector<NameGroup> extras;
    for (const NameGroup& group : groups) (is_extra(group) ? extras : kept).push_back(group);
    if (kept.empty()) return;
    const bool keeps_series = std::ranges::any_of(kept, &NameGroup::is_series);
    for (const NameGroup& group : extras) {
      if (group.is_series() && !keeps_series) {
        kept.push_back(group);
      } else {
        for (const FrameFile& file : group.files) ignored.push_back(file.path);
      }
    }
    groups = std::move(kept);
  };
  const auto has_series = [&] { return std::ranges::any_of(groups, &NameGroup::is_series); };
  drop([](const NameGroup& group) { return group.has_word_of(kPreviewWords); });
  if (kind == RunOf::kViews) {
    drop([](const NameGroup& group) { return group.has_word_of(kDerivedWords); });
    // Many files of such a name are a scan over 180 degrees.
    drop([&](const NameGroup& group) {
      const bool is_few =
          !group.header.is_stack && (group.files.size() == 1 || 10 * group.files.size() < images.size());
      return !group.is_dicom() && is_few && is_opposite_view(group.first()) && has_series();
    });
    // These words may also mean a recording or a sample.
    drop([&](const NameGroup& group) {
      const Extent matrix = group.header.first.matrix;
      return group.has_word_of("rec slice slices") && matrix.width == matrix.height &&
             std::ranges::count_if(groups, [&](const NameGroup& other) { return other.looks_like(group); }) ==
                 1;
    });
  }
  std::map<OpenDetectorReader*, std::size_t> of_format;
  for (const NameGroup& group : groups) of_format[group.files.front().open] += group.files.size();
  const NameGroup run = *std::ranges::max_element(groups, {}, [&](const NameGroup& group) {
    OpenDetectorReader* const open = group.files.front().open;
    return std::tuple(group.is_series(), group.is_series() || open != open_jpeg, of_format[open],
                      open == open_tiff);
  });
  // Lone pictures of one format, such as ap.png and lateral.png, are a run.
  const auto belongs = [&](const NameGroup& group) {
    return run.is_series() ? group.first() == run.first()
                           : group.files.front().open == run.files.front().open;
  };
  drop([&](const NameGroup& group) {
    return !belongs(group) && !group.is_series() && !group.looks_like(run);
  });
  images.clear();
  for (const NameGroup& group : groups) {
    if (!belongs(group)) fail_as_two_runs(folder, run.first(), group.first());
    images.insert(images.end(), group.files.begin(), group.files.end());
  }
  if (run.is_dicom()) return;
  refuse_restarting_counter(folder, run.files);
  refuse_unread_frames(images, ignored);
}

}  // namespace tactus::io
