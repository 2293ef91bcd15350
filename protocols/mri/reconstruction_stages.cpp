// Stages from k-space to a complex image.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/error.hpp"
#include "protocols/mri/stage_kinds.hpp"
#include "recon/mri/cartesian_fft.hpp"
#include "recon/mri/nlinv.hpp"
#include "recon/mri/overhang.hpp"
#include "recon/mri/ring_weights.hpp"
#include "recon/mri/sliding_window.hpp"

namespace tactus::protocols {
namespace {

constexpr int kMostCoils = 64;

DeviceKspace kspace_input(const StageContext& context) {
  const auto input = std::get<DeviceKspace>(context.input);
  if (input.coils > kMostCoils) {
    throw Error(fmt::format(
        "{} coils are more than the {} that can be reconstructed; put a coil-compression stage first",
        input.coils, kMostCoils));
  }
  return input;
}

std::vector<Setting> nlinv_settings() {
  const mri::NlinvOptions defaults;
  const auto setting = [](const char* name, auto value, Numbers numbers, const char* meaning) {
    return Setting{name, fmt::format("{}", value), {}, numbers, meaning};
  };
  return {
      setting("newton_steps", defaults.newton_steps, {1, 20, true},
              "Newton steps of a frame; alpha halves with each."),
      setting("cg_iterations", defaults.cg_iterations, {1, 100, true},
              "Conjugate-gradient iterations in each of them."),
      setting("alpha", defaults.alpha, {1e-6, 1},
              "Regularization. More gives less noise, and more blur and lag."),
      setting("damping", defaults.damping, {0, 1},
              "The share of the last frame that the next is pulled towards."),
      setting("cold_newton_steps", defaults.cold_newton_steps, {2, 20, true},
              "Further Newton steps of a cold start."),
      setting("cold_cg_iterations", defaults.cold_cg_iterations, {1, 100, true},
              "Conjugate-gradient iterations in each of them."),
      setting("restart_misfit", defaults.restart_misfit, {0, 1000},
              "Start cold when the last frame misses this share of the data, and twice the usual share."),
      setting("edge_smoothing", defaults.edge_smoothing, {0, 1000},
              "Weight of edge-preserving smoothing, relative to alpha."),
      setting("edge_height", defaults.edge_height, {0.01, 100},
              "Steps above this many times the typical one count as edges."),
      {"solver_fov",
       "auto",
       {"auto"},
       Numbers{1, 2}.in("fields of view"),
       "Where there may be signal, in fields of view. auto takes 1.5 if the first frame shows an overhang."}};
}

mri::NlinvOptions nlinv_options(const Settings& settings) {
  mri::NlinvOptions options;
  const auto read = [&](const char* name, auto& field) { field = *settings.number(name); };
  read("newton_steps", options.newton_steps);
  read("cg_iterations", options.cg_iterations);
  read("alpha", options.alpha);
  read("damping", options.damping);
  read("cold_newton_steps", options.cold_newton_steps);
  read("cold_cg_iterations", options.cold_cg_iterations);
  read("restart_misfit", options.restart_misfit);
  read("edge_smoothing", options.edge_smoothing);
  read("edge_height", options.edge_height);
  return options;
}

std::vector<std::string> changeable_in_nlinv(const Settings& settings) {
  std::vector<std::string> names = settings.names();
  std::erase(names, "solver_fov");
  return names;
}

mri::ImageGrid solver_grid(const StageContext& context) {
  // A lattice cannot tell apart what lies beyond its own field of view, and its readouts fold nothing in.
  if (const auto& lattice = context.scan.cartesian) {
    return mri::ImageGrid::around(context.matrix(), 1, std::max(1 / lattice->y, 1.0F));
  }
  std::optional<double> scale = context.settings.number("solver_fov");
  if (!scale) scale = mri::overhangs_field_of_view(context.first_kspace()) ? 1.5 : 1;
  return mri::ImageGrid::around(context.matrix(), *scale, *scale);
}

class NlinvStage final : public Stage {
 public:
  explicit NlinvStage(const StageContext& context)
      : grid_(solver_grid(context)),
        gridding_(context.group, kspace_input(context), grid_,
                  mri::ring_weights(context.first_kspace(), grid_.matrix)),
        nlinv_(context.group, gridding_.output(), grid_, nlinv_options(context.settings)) {}

  Port output() const override { return ComplexImage{grid_.matrix, nlinv_.image()}; }

  std::vector<Step> steps() override {
    return {{"gridding", [this] { gridding_.run(); }},
            {"nonlinear inversion", [this] { nlinv_.run(); }, [this] { nlinv_.run_cut(); }}};
  }

  bool uses_group() const override { return true; }
  void retune(const Settings& settings) override { nlinv_.set_options(nlinv_options(settings)); }

  void report(Findings& findings) const override {
    findings["solver_fov"] = 1.0 * grid_.support.height / grid_.matrix.height;
    findings["solver_grid"] = grid_.size;
    findings["cold_starts"] = nlinv_.cold_starts();
  }

 private:
  mri::ImageGrid grid_;
  mri::ToeplitzGridding gridding_;
  mri::Nlinv nlinv_;
};

class FftStage final : public Stage {
 public:
  explicit FftStage(const StageContext& context)
      : matrix_(context.matrix()),
        spacing_{context.scan.cartesian->x, context.scan.cartesian->y},
        fft_(context.stream, kspace_input(context), matrix_, spacing_) {}

  Port output() const override { return ComplexImage{matrix_, fft_.image()}; }
  std::vector<Step> steps() override {
    return {{"fft", [this] { fft_.run(); }}};
  }
  bool accepts(const io::Frame& frame) const override {
    return mri::is_fully_sampled(std::get<io::KspaceFrame>(frame).kspace, spacing_.y);
  }

 private:
  Extent matrix_;
  KPoint spacing_;
  mri::CartesianFft fft_;
};

std::unique_ptr<Stage> create_cartesian_stage(const StageContext& context) {
  if (!context.scan.cartesian) {
    throw Error("this scan is not Cartesian; use the protocol nlinv or gridding");
  }
  if (mri::is_fully_sampled(context.first_kspace(), context.scan.cartesian->y))
    return create_stage<FftStage>(context);
  return create_stage<NlinvStage>(context);
}

class SlidingWindowStage final : public Stage {
 public:
  explicit SlidingWindowStage(const StageContext& context)
      : matrix_(context.matrix()),
        window_(context.stream, kspace_input(context), matrix_, *context.settings.number("window_frames")) {}

  Port output() const override { return ComplexImage{matrix_, window_.image()}; }
  std::vector<Step> steps() override {
    return {{"sliding window", [this] { window_.run(); }}};
  }

 private:
  Extent matrix_;
  mri::SlidingWindow window_;
};

}  // namespace

StageKind nlinv_stage() {
  return {"nlinv",
          PortType::kKspace,
          PortType::kComplexImage,
          nlinv_settings(),
          create_stage<NlinvStage>,
          nullptr,
          changeable_in_nlinv,
          nullptr,
          true};
}

StageKind cartesian_stage() {
  std::vector<Setting> settings = nlinv_settings();
  std::erase_if(settings, [](const Setting& setting) { return setting.name == "solver_fov"; });
  return {"cartesian",
          PortType::kKspace,
          PortType::kComplexImage,
          settings,
          create_cartesian_stage,
          nullptr,
          changeable_in_nlinv,
          nullptr,
          true};
}

StageKind sliding_window_stage() {
  return {"sliding-window",
          PortType::kKspace,
          PortType::kComplexImage,
          {{"window_frames",
            "5",
            {},
            Numbers{1, 100, true}.in("frames"),
            "Frames whose samples make one image."}},
          create_stage<SlidingWindowStage>};
}

}  // namespace tactus::protocols
