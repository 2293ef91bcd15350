// Geometry for a job's request, with every number exact.
#pragma once

#include <nlohmann/json.hpp>

#include "kernels/math/volume.hpp"

namespace tactus::tools {

inline nlohmann::ordered_json vector_json(const Millimetres& vector) {
  return {vector.x, vector.y, vector.z};
}

inline nlohmann::ordered_json view_json(const ViewGeometry& view) {
  return {{"source", vector_json(view.source)},
          {"detector", vector_json(view.detector)},
          {"u", vector_json(view.u)},
          {"v", vector_json(view.v)}};
}

}  // namespace tactus::tools
