// The MRD header of a planned scan.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "io/formats/pulseq/scan_plan.hpp"
#include "io/mrd/xml_prefixes.hpp"

namespace tactus::io::pulseq {
namespace {

std::string space_element(const ScanPlan& plan, bool is_lattice) {
  std::array<int, 2> matrix = plan.matrix;
  std::array<double, 2> sides_m = plan.field_of_view_m;
  for (std::size_t axis = 0; is_lattice && axis < 2; ++axis) {
    const LatticeAxis& lattice = (*plan.lattice)[axis];
    matrix[axis] = 2 * lattice.half;
    // The file's six digits would leave a whole oversampling slightly off.
    const double oversampling = 1 / (lattice.step * sides_m[axis]);
    sides_m[axis] *= std::abs(oversampling / std::round(oversampling) - 1) < 1e-3 ? std::round(oversampling)
                                                                                  : oversampling;
  }
  return fmt::format(
      "<matrixSize><x>{}</x><y>{}</y><z>1</z></matrixSize>"
      "<fieldOfView_mm><x>{:.7g}</x><y>{:.7g}</y><z>{:.4g}</z></fieldOfView_mm>",
      matrix[0], matrix[1], 1000 * sides_m[0], 1000 * sides_m[1], 1000 * plan.thickness_m);
}

std::string limit_element(std::string_view name, int least, int most, int centre = 0) {
  return fmt::format("<{0}><minimum>{1}</minimum><maximum>{2}</maximum><center>{3}</center></{0}>", name,
                     least, most, centre);
}

/// What the first series tells of the sequence's pace.
struct Pace {
  double repetition_time_s = 0;
  double flip_degrees = 0;
  int train_length = 0;
};

Pace pace_of(const ScanPlan& plan) {
  const auto is_of_image = [](const PlannedReadout& one) {
    return one.is_imaging() && (one.flags & mrd::kCalibration) == 0;
  };
  const PlannedReadout& first = *std::ranges::find_if(plan.readouts, is_of_image);
  const int first_shot = plan.played(first).shot;
  const Excitation& excitation = plan.timeline.excitations[first_shot];
  Pace pace{plan.timeline.duration_s, excitation.pulse->flip_degrees};
  for (const PlannedReadout& readout : plan.readouts) {
    if (!is_of_image(readout) || readout.counters.slice != first.counters.slice) continue;
    if (const int shot = plan.played(readout).shot; shot != first_shot) {
      pace.repetition_time_s = plan.timeline.excitations[shot].time_s - excitation.time_s;
      break;
    }
    if (readout.counters.contrast == first.counters.contrast) ++pace.train_length;
  }
  return pace;
}

std::string encoding_element(const ScanPlan& plan, const Pace& pace) {
  std::string limits;
  if (plan.lattice) {
    const auto line_of = [](const PlannedReadout& readout) { return readout.path; };
    const auto [lowest, highest] = std::ranges::minmax(plan.readouts, {}, line_of);
    const int centre = (*plan.lattice)[1].half;
    limits = limit_element("kspace_encoding_step_1", centre + lowest.path, centre + highest.path, centre);
  }
  const mrd::EncodingCounters& last = plan.last;
  for (const auto& [name, most] : {std::pair("average", +last.average),
                                   {"slice", +last.slice},
                                   {"contrast", +last.contrast},
                                   {"phase", +last.phase},
                                   {"repetition", +last.repetition},
                                   {"set", +last.set},
                                   {"segment", +last.segment}})
    limits += limit_element(name, 0, most);
  const bool is_radial = !plan.spoke_angles_rad.empty() && plan.field_of_view_m[0] == plan.field_of_view_m[1];
  return fmt::format(
      "<encoding><encodedSpace>{}</encodedSpace><reconSpace>{}</reconSpace><encodingLimits>{}</"
      "encodingLimits>"
      "<trajectory>{}</trajectory><echoTrainLength>{}</echoTrainLength></encoding>",
      space_element(plan, plan.lattice.has_value()), space_element(plan, false), limits,
      plan.lattice ? "cartesian"
      : is_radial  ? "radial"
                   : "other",
      pace.train_length);
}

std::string timing_element(const ScanPlan& plan, const Pace& pace) {
  std::map<int, const PlannedReadout*> central;  // by echo
  for (const PlannedReadout& readout : plan.readouts) {
    if (!readout.is_imaging() || (readout.flags & mrd::kCalibration) != 0) continue;
    const PlannedReadout*& best = central[readout.counters.contrast];
    if (best == nullptr || readout.centre_distance < best->centre_distance) best = &readout;
  }
  std::string echo_times;
  // The list goes by the counter, so a number that the labels skip repeats the next time.
  for (int echo = 0; echo <= plan.last.contrast; ++echo)
    echo_times += fmt::format("<TE>{:.6g}</TE>", 1000 * central.lower_bound(echo)->second->echo_time_s);
  return fmt::format(
      "<sequenceParameters><TR>{:.7g}</TR>{}<flipAngle_deg>{:.4g}</flipAngle_deg></sequenceParameters>",
      1000 * pace.repetition_time_s, echo_times, pace.flip_degrees);
}

pugi::xml_document document_of(std::string_view xml) {
  pugi::xml_document document;
  document.load_buffer(xml.data(), xml.size());
  return document;
}

}  // namespace

std::string rewrite_header(std::string_view xml, const ScanPlan& plan) {
  pugi::xml_document document = document_of(xml);
  mrd::drop_namespace_prefixes(document);
  pugi::xml_node root = document.child("ismrmrdHeader");
  const Pace pace = pace_of(plan);
  // The schema fixes the order of the elements.
  const pugi::xml_node encoding = root.insert_copy_before(
      document_of(encoding_element(plan, pace)).first_child(), root.child("encoding"));
  while (const pugi::xml_node other = encoding.next_sibling("encoding")) root.remove_child(other);
  root.remove_child("sequenceParameters");
  const pugi::xml_node timing =
      root.insert_copy_after(document_of(timing_element(plan, pace)).first_child(), encoding);
  if (!root.child("userParameters")) root.insert_child_after("userParameters", timing);
  root.child("userParameters")
      .prepend_copy(
          document_of("<userParameterLong><name>from_pulseq</name><value>1</value></userParameterLong>")
              .first_child());
  std::ostringstream text;
  document.save(text);
  return text.str();
}

}  // namespace tactus::io::pulseq
