#include "io/dicom/run.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "io/dicom/derived_attributes.hpp"
#include "io/dicom/image_attributes.hpp"
#include "io/dicom/study_attributes.hpp"
#include "io/fail.hpp"
#include "io/text.hpp"

namespace tactus::io::dicom {
namespace {

/// PS3.3, C.7.6.10. An offset in time gives each frame a mask of its own.
void append_masks(const DataSet& attributes, int frames, int earlier, std::vector<NamedMask>& masks) {
  std::map<int, std::vector<int>> by_first_image;  // Both count from 1.
  for (const DataSet& item : attributes.items(DCM_MaskSubtractionSequence)) {
    const std::string operation = item.text(DCM_MaskOperation);
    const std::vector<std::uint16_t> numbers = item.words(DCM_MaskFrameNumbers);
    const auto offset =
        static_cast<std::int16_t>(item.words(DCM_TIDOffset).empty() ? 1 : item.words(DCM_TIDOffset)[0]);
    std::vector<std::uint16_t> ranges = item.words(DCM_ApplicableFrameRange);
    if (ranges.size() < 2) ranges = {1, UINT16_MAX};
    for (std::size_t i = 0; i + 1 < ranges.size() && std::ssize(by_first_image) < frames; i += 2) {
      if (!numbers.empty() && operation != "NONE")
        by_first_image[ranges[i]].assign(numbers.begin(), numbers.end());
      for (int image = ranges[i]; operation.ends_with("TID") && image <= std::min<int>(ranges[i + 1], frames);
           ++image)
        by_first_image[image] = {(operation == "TID" ? image : 2 * ranges[0] - image) - offset};
    }
  }
  const std::size_t before = masks.size();
  for (auto& [image, numbers] : by_first_image) {
    std::erase_if(numbers, [&](int number) { return number < 1 || number > frames; });
    for (int& number : numbers) number += earlier - 1;
    if (!numbers.empty()) masks.push_back({earlier + (masks.size() == before ? 0 : image - 1), numbers});
  }
}

/// What the files of one view have in common, by the words that name it to a user.
std::map<std::string, std::string> view_of(const DataSet& attributes) {
  std::vector<double> spacing_mm = attributes.numbers(DCM_ImagerPixelSpacing);
  if (spacing_mm.empty()) spacing_mm = attributes.numbers(DCM_PixelSpacing);
  return {{"plane", plane_of(attributes)},
          {"plane or View Position", attributes.text(DCM_ViewPosition)},
          {"plane or pixel spacing", fmt::format("{:.3g}", fmt::join(spacing_mm, " x "))},
          {"side", attributes.text(DCM_Laterality) + attributes.text(DCM_ImageLaterality)}};
}

class RunBuilder {
 public:
  void add(const File& file) {
    const DataSet attributes = file.attributes();
    const int frames = std::min(read_layout(file).frames, kMostFrames);
    const std::array angles_deg{read_angles_deg(file, frames, true), read_angles_deg(file, frames, false)};
    if (files_++ == 0) begin(file);
    if (files_ > 1) compare(file, frames, angles_deg[0][0], angles_deg[1][0]);
    if (files_ > 1) drop_differing(attributes);
    for (int frame = 1; frame < file.frames_with_groups(); ++frame)
      drop_differing(file.own_attributes(frame));

    for (int axis = 0; axis < 2; ++axis)
      angles_deg_[axis].insert(angles_deg_[axis].end(), angles_deg[axis].begin(), angles_deg[axis].end());
    append_masks(attributes, frames, frames_, run_.masks);
    for (int frame = 0; frame < std::max(1, file.frames_with_groups()); ++frame)
      run_.times_ms.push_back(read_acquisition_time_ms(file.attributes(frame)).value_or(NAN));
    for (auto& [tag, sum] : sums_) sum += attributes.number(tag).value_or(NAN);
    if (attributes.text(DCM_BurnedInAnnotation) == "YES") whole_.emplace_back(DCM_BurnedInAnnotation, "YES");
    if (attributes.text(DCM_LossyImageCompression) == "01")
      whole_.emplace_back(DCM_LossyImageCompression, "01");
    for (Attribute& reference :
         references_to(attributes, attributes.text(DCM_SeriesInstanceUID) != series_uid_))
      whole_.push_back(std::move(reference));
    series_uid_ = attributes.text(DCM_SeriesInstanceUID);
    is_merged_ = files_ > 1 || file.frames_with_groups() > 1;
    frames_ += frames;
  }

  Run finish() {
    for (Tag tag : {DCM_SourceImageSequence, DCM_RelatedSeriesSequence}) common_.findAndDeleteElement(tag);
    if (is_merged_) put_angles();
    for (const auto& [tag, sum] : sums_) {
      const double value = tag == DCM_ImageAndFluoroscopyAreaDoseProduct ? sum : sum / files_;
      if (files_ > 1 && std::abs(value) < 1e9)
        put(common_, {{tag, {tag == DCM_XRayTubeCurrent ? std::round(value) : value}}});
    }
    if (files_ > 1) forget_frame_numbers(common_);
    if (files_ > 1) put(common_, study_attributes(study_, false));
    whole_.emplace_back(DCM_NumberOfFrames, std::to_string(frames_));
    put(common_, whole_);
    run_.attributes = encode(common_);

    std::vector<double>& times_ms = run_.times_ms;
    const bool rise = std::ranges::adjacent_find(times_ms, std::not_fn(std::less())) == times_ms.end();
    if (!rise || std::ssize(times_ms) != frames_ || frames_ < 2 || has_several_series_ || !is_xray_)
      times_ms.clear();
    for (std::size_t frame = times_ms.size(); frame-- > 0;) times_ms[frame] -= times_ms[0];
    return std::move(run_);
  }

 private:
  /// Of an enhanced image, the functional groups become plain attributes.
  void begin(const File& file) {
    const DataSet attributes = file.attributes();
    for (DcmItem* layer : attributes.layers) {
      for (DcmElement* element : children_of(*layer)) {
        const bool is_flattened =
            std::ranges::count(attributes.layers, element->nextInContainer(nullptr)) > 0;
        if (!is_flattened && element->getGTag() != kFunctionalGroups && !common_.tagExists(element->getTag()))
          common_.insert(static_cast<DcmElement*>(element->clone()));
      }
    }
    mend(common_);
    first_file_ = file.path().filename();
    study_ = read_study(attributes);
    patient_ = patient_of(attributes);
    view_ = view_of(attributes);
    is_xray_ = finished_modality_of(attributes).empty();
  }

  void compare(const File& file, int frames, double primary_deg, double secondary_deg) {
    constexpr double kMostStepDeg = 5;
    const DataSet attributes = file.attributes();
    if (patient_of(attributes) != patient_)
      fail_in(file.path(), "is of another patient than {:?}; give each patient a folder", first_file_);
    const bool is_new_series = attributes.text(DCM_SeriesInstanceUID) != series_uid_;
    has_several_series_ = has_several_series_ || is_new_series;
    const auto refuse = [&](std::string_view what) {
      if (!is_xray_ || !run_.refusal.empty()) return;
      run_.refusal = fmt::format("{}: is of another {} than {:?}; name one file, or give each run a folder",
                                 file.path().string(), what, first_file_);
    };
    for (const auto& [what, value] : view_of(attributes)) {
      if (value != view_[what]) refuse(what);
    }
    // Within a series, single frames at different angles are a spin.
    const bool has_turned = std::abs(primary_deg - angles_deg_[0].back()) > kMostStepDeg ||
                            std::abs(secondary_deg - angles_deg_[1].back()) > kMostStepDeg;
    if ((frames > 1 || is_new_series) && has_turned) refuse("plane or angle");
    if (frames > 1 && attributes.text(DCM_StudyInstanceUID) != study_.uid) refuse("study");
  }

  void drop_differing(const DataSet& attributes) {
    const DataSet common{{&common_}};
    for (DcmItem* layer : attributes.layers) {
      for (DcmElement* element : children_of(*layer)) {
        Tag tag = element->getTag();
        DcmElement* known = common.find(tag);
        if (known == nullptr || attributes.find(tag) != element) continue;
        const std::vector<double> numbers = known->isaString() ? common.numbers(tag) : std::vector<double>();
        const bool is_same = !numbers.empty()     ? numbers == attributes.numbers(tag)
                             : known->isaString() ? common.text(tag) == attributes.text(tag)
                                                  : known->compare(*element) == 0;
        if (!is_same) delete common_.remove(known);
      }
    }
  }

  void put_angles() {
    Attributes angles{{DCM_PositionerMotion, "DYNAMIC"}};
    bool moves = false;
    for (int axis = 0; axis < 2; ++axis) {
      Tag increment = axis == 0 ? DCM_PositionerPrimaryAngleIncrement : DCM_PositionerSecondaryAngleIncrement;
      common_.findAndDeleteElement(increment);
      std::vector<double> offsets_deg = angles_deg_[axis];
      for (double& offset_deg : offsets_deg) offset_deg -= angles_deg_[axis][0];
      if (!std::ranges::all_of(offsets_deg, [](double deg) { return std::isfinite(deg); })) continue;
      put(common_,
          {{axis == 0 ? DCM_PositionerPrimaryAngle : DCM_PositionerSecondaryAngle, {angles_deg_[axis][0]}}});
      moves = moves || std::ranges::count(offsets_deg, 0) < std::ssize(offsets_deg);
      angles.emplace_back(increment, offsets_deg);
    }
    put(common_, moves ? angles : Attributes{{DCM_PositionerMotion, angles.size() > 1 ? "STATIC" : ""}});
  }

  Run run_;
  DcmDataset common_;
  Attributes whole_;  // which any one file gives to the whole run
  std::map<DcmTagKey, double> sums_{
      {DCM_ImageAndFluoroscopyAreaDoseProduct, 0}, {DCM_KVP, 0}, {DCM_XRayTubeCurrent, 0}};
  std::array<std::vector<double>, 2> angles_deg_;
  std::string first_file_, patient_, series_uid_;
  Study study_;
  std::map<std::string, std::string> view_;
  int files_ = 0;
  int frames_ = 0;
  bool is_xray_ = true;
  bool is_merged_ = false;
  bool has_several_series_ = false;
};

}  // namespace

void sort_by_instance(std::span<FrameFile> images, Notes& notes) {
  using Instance = std::pair<double, FrameFile>;
  std::map<std::string, std::size_t> place_of_series;
  std::vector<std::vector<Instance>> series;
  for (const FrameFile& image : images) {
    const File file(image.path);
    const auto [place, is_new] =
        place_of_series.try_emplace(file.attributes().text(DCM_SeriesInstanceUID), series.size());
    if (is_new) series.emplace_back();
    series[place->second].emplace_back(file.attributes().number(DCM_InstanceNumber).value_or(0), image);
  }
  auto target = images.begin();
  for (const std::vector<Instance>& by_name : series) {
    std::vector<Instance> by_number = by_name;
    std::ranges::sort(by_number, {}, &Instance::first);
    const bool are_distinct = std::ranges::adjacent_find(by_number, {}, &Instance::first) == by_number.end();
    for (const auto& [number, file] : are_distinct ? by_number : by_name) {
      if (file.path != target->path)
        notes.say("the files are read by series and instance number, which is not the order of their names");
      *target++ = file;
    }
  }
}

const std::string& Run::describe(bool has_separate_views) const {
  if (!has_separate_views && !refusal.empty()) throw Error(refusal);
  return attributes;
}

Run read_run(const File& file) {
  RunBuilder run;
  run.add(file);
  return run.finish();
}

Run read_run(std::span<const FrameFile> images) {
  RunBuilder run;
  for (const FrameFile& image : images) run.add(File(image.path));
  return run.finish();
}

}  // namespace tactus::io::dicom
