#include "io/formats/dicom/run.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "io/fail.hpp"
#include "io/formats/dicom/derived_attributes.hpp"
#include "io/formats/dicom/format.hpp"
#include "io/formats/dicom/image_attributes.hpp"
#include "io/formats/dicom/study_attributes.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {
namespace {

/// Masks are defined in PS3.3, C.7.6.10. An offset in time gives each frame a mask of its own.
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
        by_first_image.try_emplace(ranges[i], numbers.begin(), numbers.end());
      for (int image = ranges[i]; operation.ends_with("TID") && image <= std::min<int>(ranges[i + 1], frames);
           ++image)
        by_first_image.try_emplace(image, 1, (operation == "TID" ? image : 2 * ranges[0] - image) - offset);
    }
  }
  const std::size_t before = masks.size();
  for (auto& [image, numbers] : by_first_image) {
    std::erase_if(numbers, [&](int number) { return number < 1 || number > frames; });
    for (int& number : numbers) number += earlier - 1;
    if (!numbers.empty()) masks.push_back({earlier + (masks.size() == before ? 0 : image - 1), numbers});
  }
  if (masks.size() == before && !by_first_image.empty()) masks.push_back({earlier, {}});
}

/// Allows for the rounding and jitter of what a system reports for each frame.
bool are_alike(const std::vector<double>& first, const std::vector<double>& second) {
  return std::ranges::equal(first, second,
                            [](double a, double b) { return std::abs(a - b) <= 0.005 * std::abs(a); });
}

std::vector<double> spacings_mm(const DataSet& attributes) {
  std::vector<double> both = attributes.numbers(DCM_ImagerPixelSpacing);
  std::ranges::copy(attributes.numbers(DCM_PixelSpacing), std::back_inserter(both));
  return both;
}

/// Returns what the files of one view have in common, by the words that name it to a user.
std::map<std::string, std::string> view_of(const DataSet& attributes) {
  return {{"plane", plane_of(attributes)},
          {"plane or View Position", attributes.text(DCM_ViewPosition)},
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
    for (int frame = 1; frame < file.frames_with_groups(); ++frame) {
      drop_differing(file.own_attributes(frame));
      run_.changes_spacing |= is_xray_ && !are_alike(spacings_mm_, spacings_mm(file.attributes(frame)));
    }

    for (int axis = 0; axis < 2; ++axis)
      angles_deg_[axis].insert(angles_deg_[axis].end(), angles_deg[axis].begin(), angles_deg[axis].end());
    if (frames > 1) append_masks(attributes, frames, frames_, run_.masks);
    add_exposures(file);
    if (attributes.text(DCM_BurnedInAnnotation) == "YES") whole_.emplace_back(DCM_BurnedInAnnotation, "YES");
    if (attributes.text(DCM_LossyImageCompression) == "01")
      whole_.emplace_back(DCM_LossyImageCompression, "01");
    for (Attribute& reference :
         references_to(attributes, attributes.text(DCM_SeriesInstanceUID) != series_uid_))
      whole_.push_back(std::move(reference));
    series_uid_ = attributes.text(DCM_SeriesInstanceUID);
    instance_uids_.insert(attributes.text(DCM_SOPInstanceUID));
    orientation_ = attributes.text(DCM_PatientOrientation);
    last_frames_ = frames;
    is_merged_ = files_ > 1 || file.frames_with_groups() > 1;
    frames_ += frames;
  }

  /// Only the file's name has made it a dark or a flat, and patients are called White too.
  void check_calibration(const File& file) const {
    const DataSet attributes = file.attributes();
    const bool is_named = !(attributes.text(DCM_PatientName) + attributes.text(DCM_PatientID)).empty();
    if (is_named && patient_of(attributes) != patient_ &&
        !is_among(lower_case(file.path().parent_path().filename().native()), "dark darks flat flats")) {
      fail_in(file.path(),
              "is of another patient than {:?}; give each patient a folder, or move it to a "
              "subfolder darks or flats if it is one",
              first_file_);
    }
    if (plane_of(attributes) != "SINGLE PLANE" && plane_of(attributes) != view_.at("plane"))
      fail_in(file.path(), "is of another plane than {:?}; give each plane its own darks and flats",
              first_file_);
  }

  RunSummary finish() {
    for (Tag tag : {DCM_SourceImageSequence, DCM_RelatedSeriesSequence}) common_.findAndDeleteElement(tag);
    // A run that was split into single frames still numbers them as a whole.
    if (files_ == frames_ && files_ > 1) append_masks({{&common_}}, frames_, 0, run_.masks);
    if (is_merged_) put_angles();
    for (const auto& [tag, sum] : sums_) {
      const double value = tag == DCM_ImageAndFluoroscopyAreaDoseProduct ? sum : sum / run_.times_ms.size();
      if (is_merged_ && std::abs(value) < 1e9)
        put(common_, {{tag, {tag == DCM_XRayTubeCurrent ? std::round(value) : value}}});
    }
    if (files_ > 1) forget_frame_numbers(common_);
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
  /// The functional groups of an enhanced image become plain attributes.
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
    study_uid_ = attributes.text(DCM_StudyInstanceUID);
    spacings_mm_ = spacings_mm(attributes);
    patient_ = patient_of(attributes);
    view_ = view_of(attributes);
    is_xray_ = finished_modality_of(attributes).empty();
  }

  void compare(const File& file, int frames, double primary_deg, double secondary_deg) {
    const DataSet attributes = file.attributes();
    const bool is_new_study = attributes.text(DCM_StudyInstanceUID) != study_uid_;
    // Without an ID, only the study tells anonymous patients apart.
    if (patient_of(attributes) != patient_ || (is_new_study && attributes.text(DCM_PatientID).empty()))
      fail_in(file.path(), "is of another patient or study than {:?}; give each a folder", first_file_);
    // Scripts that fill in a template give all frames one UID.
    const std::string uid = attributes.text(DCM_SOPInstanceUID);
    if (!uid.empty() && instance_uids_.contains(uid) && (instance_uids_.size() > 1 || frames > 1))
      fail_in(file.path(), "is a copy of another file in its folder; remove it");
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
    if (!are_alike(spacings_mm_, spacings_mm(attributes))) refuse("plane or pixel spacing");
    // Within a series, single frames at neighbouring angles are a spin, in which the orientation turns too.
    const bool may_spin = frames == 1 && !is_new_series && std::isfinite(primary_deg);
    const double most_step_deg = may_spin ? 30 : 5;
    if (std::abs(std::remainder(primary_deg - angles_deg_[0].back(), 360)) > most_step_deg ||
        std::abs(secondary_deg - angles_deg_[1].back()) > most_step_deg ||
        (!may_spin && attributes.text(DCM_PatientOrientation) != orientation_))
      refuse("plane or angle");
    if (is_new_study) refuse("study");
    const double pause_s =
        std::abs(read_acquisition_time_ms(attributes).value_or(NAN) - run_.times_ms.back()) / 1000;
    if (frames > 1 && (is_new_series || pause_s > 60 + last_frames_)) refuse("series or run");
  }

  void add_exposures(const File& file) {
    for (int frame = 0; frame < std::max(1, file.frames_with_groups()); ++frame) {
      const DataSet attributes = file.attributes(frame);
      run_.times_ms.push_back(read_acquisition_time_ms(attributes).value_or(NAN));
      for (auto& [tag, sum] : sums_) {
        const std::pair dose{run_.times_ms.back(), attributes.number(tag).value_or(NAN)};
        // The files that a run was split into all repeat its time and its dose.
        if (tag != DCM_ImageAndFluoroscopyAreaDoseProduct ||
            (frame == 0 && std::exchange(last_dose_, dose) != dose))
          sum += dose.second;
      }
    }
  }

  void drop_differing(const DataSet& attributes) {
    const DataSet common{{&common_}};
    for (DcmItem* layer : attributes.layers) {
      for (DcmElement* element : children_of(*layer)) {
        Tag tag = element->getTag();
        DcmElement* known = common.find(tag);
        if (known == nullptr || attributes.find(tag) != element) continue;
        // The run has the patient, the study, the other plane and the start of its first frame.
        const DcmEVR type = known->ident();
        if (tag.getGroup() == DCM_PatientID.getGroup() || tag == DCM_SpecificCharacterSet ||
            tag == DCM_StudyInstanceUID || tag == DCM_ReferencedImageSequence || type == EVR_DA ||
            type == EVR_TM || type == EVR_DT)
          continue;
        const bool is_same = type == EVR_DS || type == EVR_FL || type == EVR_FD
                                 ? are_alike(common.numbers(tag), attributes.numbers(tag))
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

  RunSummary run_;
  DcmDataset common_;
  Attributes whole_;  // attributes that any one file gives to the whole run
  std::map<DcmTagKey, double> sums_{{DCM_ImageAndFluoroscopyAreaDoseProduct, 0},
                                    {DCM_KVP, 0},
                                    {DCM_XRayTubeCurrent, 0},
                                    {DCM_XRayTubeCurrentInmA, 0}};
  std::array<std::vector<double>, 2> angles_deg_;
  std::string first_file_, patient_, study_uid_;
  std::string series_uid_, orientation_;  // those of the last file
  std::set<std::string> instance_uids_;
  std::vector<double> spacings_mm_;
  std::pair<double, double> last_dose_{NAN, NAN};  // the last file's time and dose-area product
  int last_frames_ = 0;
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

const std::string& RunSummary::describe(bool has_separate_views) const {
  if (!has_separate_views && !refusal.empty()) throw Error(refusal);
  return attributes;
}

RunSummary read_run(const File& file) {
  RunBuilder run;
  run.add(file);
  return run.finish();
}

RunSummary read_run(std::span<const FrameFile> files) {
  RunBuilder run;
  for (const FrameFile& file : files) {
    if (file.exposure == Exposure::kImage) run.add(File(file.path));
  }
  for (const FrameFile& file : files) {
    if (file.exposure != Exposure::kImage && file.open == open_dicom) run.check_calibration(File(file.path));
  }
  return run.finish();
}

}  // namespace tactus::io::dicom
