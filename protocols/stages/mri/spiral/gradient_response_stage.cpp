// The stage that corrects a trajectory by the gradients' measured impulse responses.
#include "io/fail.hpp"
#include "io/formats/npy/npy_array.hpp"
#include "io/text/text.hpp"
#include "kernels/map.hpp"
#include "protocols/stages/mri/spiral/readout_timing.hpp"
#include "protocols/stages/stage_kinds.hpp"
#include "recon/mri/spiral/gradient_response.hpp"

namespace tactus::protocols {
namespace {

mri::GradientResponse read_gradient_response(const std::filesystem::path& path) {
  const io::NpyArray table = io::read_npy(path);
  if (table.shape.size() != 2 || std::ranges::count(table.shape, 4) != 1 || table.imaginary.empty()) {
    io::fail_in(path,
                "is {} and {}, but gradient_response needs four complex columns: the frequency in Hz, and "
                "the gains of the x, y and z gradients",
                table.shape_text(), table.imaginary.empty() ? "real" : "complex");
  }
  std::vector<mri::ResponseRow> rows(table.real.size() / 4);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto value = [&](std::size_t column) {
      const std::size_t index = table.shape[1] == 4 ? 4 * row + column : column * rows.size() + row;
      return std::complex<double>(table.real[index], table.imaginary[index]);
    };
    rows[row] = {value(0).real(), {value(1), value(2), value(3)}};
  }
  return io::on_behalf_of(path, [&] { return mri::GradientResponse(std::move(rows)); });
}

/// A slice reads the file once, and hands it on from plane to plane.
struct PlaneResponse final : CalibrationPart {
  explicit PlaneResponse(const StageContext& context) {
    const auto earlier = context.calibration.earlier_part<PlaneResponse>(kGradientResponsePart);
    response = earlier ? earlier->response
                       : std::make_shared<const mri::GradientResponse>(
                             read_gradient_response(*context.settings.file("gradient_response")));
  }

  std::shared_ptr<const mri::GradientResponse> response;
};

class GradientResponseStage final : public Stage {
 public:
  explicit GradientResponseStage(const StageContext& context) : Stage(context) {
    if (!context.settings.file("gradient_response")) return;
    timing_.emplace(context, "gradient_response");
    position_ = io::lower_case(io::trimmed(context.scan.study.patient_position));
    const mri::ResponseFilter filter =
        context.calibration.part<PlaneResponse>(kGradientResponsePart, context)
            ->response->filter_for(timing_->times());
    taps_ = Buffer<ResponseTap>(stream_, filter.taps);
    axes_on_device_ = allocate<GradientAxes>(1);
    turn_to(context.first_encoding().label.geometry);

    const auto [width_mm, height_mm, thickness_mm] = context.scan.field_of_view_mm;
    const float aspect = width_mm > 0 && height_mm > 0 ? height_mm / width_mm
                                                       : 1.0F * context.scan.matrix_y / context.scan.matrix_x;
    const auto input = std::get<DeviceKspace>(context.input);
    const FilterTrajectory kernel{.input = input,
                                  .taps = taps_.data(),
                                  .tap_count = static_cast<int>(taps_.size()),
                                  .lead_samples = filter.lead_samples,
                                  .axes = axes_on_device_,
                                  .aspect = aspect,
                                  .filtered = allocate<KPoint>(input.samples())};
    add_step("gradient response", [=, this] {
      map(stream_, {input.samples_per_readout, input.readouts}, kernel);
    });
    std::get<DeviceKspace>(output_).trajectory = kernel.filtered;
  }

  bool accepts(const io::Frame& frame) const override {
    return !timing_ || timing_->suits(own_encoding(frame));
  }

  bool prepare(const io::Frame& frame) override {
    if (timing_) turn_to(own_encoding(frame).label.geometry);
    return false;
  }

  void report(Findings& findings) const override {
    if (timing_) findings["knows_patient_position"] = !position_.empty();
  }

  static std::vector<std::string> notes_on(const Findings& findings) {
    if (finding_or(findings, "knows_patient_position", true)) return {};
    return {
        "the header has no patient position, so gradient_response takes the patient to be supine or prone"};
  }

 private:
  /// A gradient responds alike in both directions, so only lying on one side matters: it swaps x and y.
  void turn_to(const io::SliceGeometry& plane) {
    const bool is_on_side = position_.ends_with("dl") || position_.ends_with("dr");
    const auto turned = [&](const std::array<float, 3>& lps) {
      return is_on_side ? Vec3<float>{lps[1], lps[0], lps[2]} : Vec3<float>{lps[0], lps[1], lps[2]};
    };
    const GradientAxes axes{turned(plane.read_direction), turned(plane.phase_direction)};
    if (std::exchange(axes_, axes) != axes) map(stream_, 1, SetGradientAxes{axes, axes_on_device_});
  }

  std::optional<ReadoutTiming> timing_;  ///< is empty if there is no correction
  std::string position_;
  Buffer<ResponseTap> taps_;
  GradientAxes axes_{};
  GradientAxes* axes_on_device_ = nullptr;
};

}  // namespace

StageKind gradient_response_stage() {
  return {.name = "gradient-response",
          .summary = "It corrects a trajectory by the measured impulse responses of the three gradients.",
          .input = PortType::kKspace,
          .output = PortType::kKspace,
          .create = create_stage<GradientResponseStage>,
          .settings = {{.name = "gradient_response",
                        .default_value = "none",
                        .words = {"none"},
                        .meaning = "This `.npy` file has [the gradients' transfer "
                                   "functions](methods/spirals.md#gradient-response).",
                        .takes_file = true},
                       dwell_time_setting()},
          .notes_on = GradientResponseStage::notes_on};
}

}  // namespace tactus::protocols
