#include "recon/mri/phantom/chest.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <utility>

namespace tactus::mri {
namespace {

/// The places in middle_organs() of the ellipses that others refer to.
enum Organ {
  kNoOrgan = -1,
  kSkin,
  kChestMuscle,
  kLungs,
  kVertebra = 8,
  kHeart = 11,
  kBloodPool,
  kLeftWall,
  kLeftCavity,
  kAorta = 17,
};

constexpr double kMuscle = 0.33;
constexpr double kLung = 0.06;

/// Every ellipse lies wholly inside the tissue that its contrast is counted from, and comes after it.
std::vector<Ellipse> middle_organs(const BodyState& state) {
  constexpr double kFat = 0.75;
  constexpr double kBlood = 1;
  constexpr double kMarrow = 0.5;
  constexpr double kBone = 0.1;
  const double right_blood = kBlood + 0.8 * state.bolus_right;
  const double left_blood = kBlood + 0.6 * state.bolus_left;
  const double myocardium = kMuscle + 0.15 * state.bolus_muscle;

  const auto beating = [&](double relaxed, double contracted) {
    return std::lerp(relaxed, contracted, state.contraction);
  };
  const double left_x = beating(0.11, 0.101);
  const double left_y = -0.077;
  const double left_cavity = beating(0.076, 0.046);
  const double papillary = beating(0.011, 0.012);

  return {
      // Chest wall with sternum and ribs, around the lungs.
      {kFat, 0, 0, 0.45, 0.355},
      {kMuscle - kFat, 0, 0.002, 0.428, 0.33},
      {kLung - kMuscle, 0, -0.008, 0.368, 0.272},
      {kMarrow - kMuscle, -0.01, -0.303, 0.042, 0.013},
      {kBone - kMuscle, -0.384, -0.085, 0.011, 0.03, 0.35},
      {kBone - kMuscle, -0.3, 0.19, 0.011, 0.032, -0.9},
      {kBone - kMuscle, 0.376, -0.105, 0.011, 0.03, -0.45},
      {kBone - kMuscle, 0.315, 0.175, 0.011, 0.032, 0.85},
      // Vertebra and spinal canal.
      {kMarrow - kLung, -0.005, 0.168, 0.056, 0.046},
      {kMuscle - kLung, -0.005, 0.239, 0.062, 0.024},
      {kFat - kMuscle, -0.005, 0.237, 0.017, 0.014},
      // The heart. The left ventricle's wall leaves a crescent of the blood pool: the right ventricle.
      {myocardium - kLung, beating(0.052, 0.056), -0.092, beating(0.184, 0.164), beating(0.14, 0.13), 0.25},
      {right_blood - myocardium, beating(0.055, 0.06), -0.09, beating(0.17, 0.146), beating(0.125, 0.113),
       0.25},
      {myocardium - right_blood, left_x, left_y, beating(0.107, 0.097), beating(0.102, 0.093), 0.25},
      {left_blood - myocardium, left_x, left_y, left_cavity, 0.94 * left_cavity, 0.25},
      {myocardium - left_blood, left_x + 0.52 * left_cavity, left_y - 0.38 * left_cavity, papillary,
       0.8 * papillary, 0.9},
      {myocardium - left_blood, left_x + 0.25 * left_cavity, left_y + 0.56 * left_cavity, papillary,
       0.9 * papillary},
      // Aorta, vena cava and lung vessels, one of which circles with the beat.
      {left_blood - kLung, 0.088, 0.118, beating(0.031, 0.035), beating(0.031, 0.035)},
      {kFat - kLung, -0.075, 0.075, 0.036, 0.026, 0.5},
      {kMarrow - kLung, -0.2, 0.11, 0.02, 0.007, -0.7},
      {kMarrow - kLung, 0.225, 0.1, 0.016, 0.006, 0.6},
      {kMarrow - kLung, -0.29, 0.04, 0.006, 0.006},
      {kBlood - kLung, -0.245 + 0.018 * std::cos(state.beat_rad), -0.07 + 0.035 * std::sin(state.beat_rad),
       0.012, 0.012},
  };
}

void scale_about(SlicePoint centre, double factor, Ellipse& ellipse) {
  ellipse.x += (factor - 1) * (ellipse.x - centre.real());
  ellipse.y += (factor - 1) * (ellipse.y - centre.imag());
  ellipse.half_width *= factor;
  ellipse.half_height *= factor;
}

/// The chest narrows towards the head. The heart shrinks either way, and its apex lies to the lower left.
void move_to_height(std::vector<Ellipse>& ellipses, double height_fovs) {
  const double rise = std::tanh(height_fovs / 0.15);
  const SlicePoint heart_end(0.05 - 0.1 * rise, -0.09);
  const double heart_share = 1 / (1 + std::pow(height_fovs / 0.28, 2));
  for (int index = kHeart; index < kAorta; ++index) scale_about(heart_end, heart_share, ellipses[index]);
  for (Ellipse& ellipse : ellipses) scale_about(0, 1 - 0.05 * rise, ellipse);
}

/// Turns the aorta into a wall, and appends its lumen.
void add_vessel(std::vector<Ellipse>& ellipses, double radius_fovs, double contraction) {
  constexpr double kWallFovs = 0.007;
  const Ellipse aorta = ellipses[kAorta];
  const double radius = radius_fovs * (1 + 0.1 * contraction);
  const double x = aorta.x + 0.01 * contraction;
  const double y = aorta.y + 0.005 * contraction;
  ellipses[kAorta] = {kMuscle - kLung, x, y, radius + kWallFovs, radius + kWallFovs};
  ellipses.push_back({aorta.contrast + kLung - kMuscle, x, y, radius, radius});
}

/// The target takes the place of the right lung's vessels.
void add_target(std::vector<Ellipse>& ellipses) {
  const auto is_in_the_way = [](const Ellipse& vessel) { return vessel.x < -0.15; };
  ellipses.erase(std::remove_if(ellipses.begin() + kAorta, ellipses.end(), is_in_the_way), ellipses.end());
  ellipses.push_back({0.5, -0.245, 0.01, 0.085, 0.085});
}

bool has_round_part(const Anatomy& anatomy) { return anatomy.vessel_radius_fovs || anatomy.has_target; }

/// A round part is the last ellipse.
std::vector<Ellipse> organs(const Anatomy& anatomy, const BodyState& state) {
  std::vector<Ellipse> ellipses = middle_organs(state);
  move_to_height(ellipses, anatomy.height_fovs);
  if (anatomy.vessel_radius_fovs) {
    add_vessel(ellipses, *anatomy.vessel_radius_fovs, state.contraction);
  } else if (anatomy.has_target) {
    add_target(ellipses);
  }
  return ellipses;
}

/// The back rests on the table while the sternum rises. The heart moves four times as far as the sternum.
void breathe(std::vector<Ellipse>& ellipses, double breath) {
  constexpr double kBackY = 0.355;
  const double stretch = 0.006 * breath;
  const SlicePoint heart_shift = breath * SlicePoint(-0.006, 0.015);
  for (int index = 0; index < std::ssize(ellipses); ++index) {
    Ellipse& ellipse = ellipses[index];
    if (index < kHeart) {
      ellipse.y += stretch * (ellipse.y - kBackY);
      if (index <= kLungs) ellipse.half_height *= 1 + stretch;
    } else {
      const SlicePoint shift = (index < kAorta ? 1 : 0.4) * heart_shift;
      ellipse.x += shift.real();
      ellipse.y += shift.imag();
    }
  }
}

constexpr std::array kGrainSigmas = {0.012, 0.006, 0.003};

/// Texture lies in strands of grains, like fibres and vessels.
struct Tissue {
  Organ outer;
  Organ inner;                                   ///< Without one, the tissue reaches to the centre.
  std::array<double, 2> contrasts;               ///< A strand has between half and all of one of them.
  double strand_rad;                             ///< 0 runs outwards, and π/2 along the borders.
  std::array<int, kGrainSigmas.size()> strands;  ///< Those that find no room are left out.
};

constexpr double kAlongBorders = std::numbers::pi / 2;
constexpr Tissue kTissues[] = {
    {kSkin, kChestMuscle, {-0.3, 0.16}, kAlongBorders, {0, 50, 60}},
    {kChestMuscle, kLungs, {-0.13, 0.2}, kAlongBorders, {110, 110, 110}},
    {kLungs, kHeart, {0.06, 0.15}, 0, {24, 30, 40}},
    {kVertebra, kNoOrgan, {-0.16, 0.16}, 0, {2, 6, 10}},
    {kBloodPool, kLeftWall, {-0.26, -0.1}, kAlongBorders, {20, 36, 60}},
    {kLeftWall, kLeftCavity, {-0.09, 0.09}, kAlongBorders, {0, 26, 24}},
    {kLeftCavity, kNoOrgan, {-0.1, 0.07}, kAlongBorders, {4, 6, 6}},
};

int topmost_ellipse(const std::vector<Ellipse>& ellipses, SlicePoint point) {
  int index = static_cast<int>(ellipses.size()) - 1;
  for (; index >= 0; --index) {
    const Ellipse& ellipse = ellipses[index];
    const SlicePoint own = (point - SlicePoint(ellipse.x, ellipse.y)) * std::conj(ellipse.axis);
    if (std::norm(SlicePoint(own.real() / ellipse.half_width, own.imag() / ellipse.half_height)) < 1) break;
  }
  return index;
}

bool lies_within(const std::vector<Ellipse>& ellipses, Organ organ, SlicePoint centre, double radius) {
  return std::ranges::all_of(
      std::array<SlicePoint, 5>{{{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}}},
      [&](SlicePoint side) { return topmost_ellipse(ellipses, centre + radius * side) == organ; });
}

SlicePoint between_borders(const std::vector<Ellipse>& ellipses, Organ inner, Organ outer,
                           std::complex<double> direction, double depth) {
  const SlicePoint from = inner == kNoOrgan ? ellipses[outer].point(0) : ellipses[inner].point(direction);
  return from + depth * (ellipses[outer].point(direction) - from);
}

/// The ratio of the two frequencies is irrational, so the way never closes.
SlicePoint catheter_tip(const Ellipse& blood_pool, double time_beats) {
  return blood_pool.point(
      {0.65 * std::sin(1.1 * time_beats - 1), 0.65 * std::sin(1.1 / std::numbers::phi * time_beats)});
}

}  // namespace

SlicePoint Chest::Grain::centre(const std::vector<Ellipse>& ellipses) const {
  return between_borders(ellipses, kTissues[tissue].inner, kTissues[tissue].outer, direction, depth);
}

Chest::Chest(std::uint32_t subject, const Anatomy& anatomy)
    : anatomy_(anatomy), grains_(kGrainSigmas.size()) {
  std::vector<Ellipse> at_rest = organs(anatomy, {});
  if (has_round_part(anatomy)) {
    // The lung's grains slide as the heart beats, and have to stay clear of it.
    constexpr double kClearanceFovs = 0.03;
    at_rest.back().half_width = at_rest.back().half_height += kClearanceFovs;
  }
  std::mt19937 generator(subject + static_cast<std::uint32_t>(std::lround(1e6 * anatomy.height_fovs)));
  const auto draw = [&](double least, double most) {
    return std::lerp(least, most, std::ldexp(generator(), -32));
  };
  const auto add_strand = [&](int kind, int scale) {
    const Tissue& tissue = kTissues[kind];
    const double sigma = kGrainSigmas[scale];
    Grain grain{kind, std::polar(1.0, draw(0, 2 * std::numbers::pi)), draw(0, 1),
                tissue.contrasts[generator() % 2]};
    grain.contrast *= draw(0.5, 1);
    double heading_rad = tissue.strand_rad;
    // Finer strands have more grains.
    for (int left = scale + 1; left > 0; --left) {
      const SlicePoint centre = grain.centre(at_rest);
      if (!lies_within(at_rest, tissue.outer, centre, 1.3 * sigma)) return;
      grains_[scale].push_back(grain);
      heading_rad += draw(-0.6, 0.6);
      const SlicePoint step = std::polar(2.2 * sigma, heading_rad);
      const auto across = [&](double depth) {
        return between_borders(at_rest, tissue.inner, tissue.outer, grain.direction, depth);
      };
      grain.depth += step.real() / std::abs(across(1) - across(0));
      const double radius = std::max(sigma, std::abs(centre - at_rest[tissue.outer].point(0)));
      grain.direction *= std::polar(1.0, step.imag() / radius);
    }
  };
  for (int kind = 0; kind < std::ssize(kTissues); ++kind) {
    for (int scale = 0; scale < std::ssize(kGrainSigmas); ++scale) {
      for (int strand = 0; strand < kTissues[kind].strands[scale]; ++strand) add_strand(kind, scale);
    }
  }
}

ChestSlice Chest::slice(const BodyState& state) const {
  constexpr double kLesionContrast = 0.4;
  constexpr double kLesionRadius = 0.009;
  constexpr double kCatheterSigma = 0.0055;
  std::vector<Ellipse> ellipses = organs(anatomy_, state);
  breathe(ellipses, state.breath);
  std::optional<Ellipse> round_part;
  if (has_round_part(anatomy_)) {
    round_part = ellipses.back();
    round_part->contrast += anatomy_.vessel_radius_fovs ? kMuscle : kLung;
  }

  std::vector<Blobs> blobs;
  for (int scale = 0; scale < std::ssize(grains_); ++scale) {
    Blobs& texture = blobs.emplace_back(Blobs{kGrainSigmas[scale]});
    for (const Grain& grain : grains_[scale]) {
      texture.centres.push_back(grain.centre(ellipses));
      texture.contrasts.push_back(grain.contrast);
    }
  }

  const Ellipse cavity = ellipses[kLeftCavity];
  Landmarks marks{.left_ventricle = cavity.point(0),
                  .right_ventricle = between_borders(ellipses, kLeftWall, kBloodPool, -1, 0.5),
                  .septum = between_borders(ellipses, kLeftCavity, kLeftWall, -1, 0.5),
                  .cavity_area = std::numbers::pi * cavity.half_width * cavity.half_height};
  if (state.catheter_beats) {
    marks.catheter_tip = catheter_tip(ellipses[kBloodPool], *state.catheter_beats);
    blobs.push_back({kCatheterSigma, {*marks.catheter_tip}, {1}});
  }
  if (state.has_lesion) {
    ellipses.push_back(
        {kLesionContrast, marks.septum.real(), marks.septum.imag(), kLesionRadius, kLesionRadius});
  }
  return {std::move(ellipses), std::move(blobs), marks, round_part};
}

}  // namespace tactus::mri
