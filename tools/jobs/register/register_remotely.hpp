#pragma once

#include <span>
#include <string>

#include "recon/registration/registration.hpp"
#include "tools/jobs/job_client.hpp"

namespace tactus::tools {

/// What `register` writes and tells, wherever it ran.
struct Registered {
  std::string pose_json;
  std::string overlay_png;
  registration::Result result;  ///< of a service's, only `similarity`, `drrs`, `converged` and `reason`
  double elapsed_ms = 0;
  std::string place;
};

/// The service gets every number exactly, so that it finds the same pose.
Registered register_remotely(service::JobClient& client, const Volume& ct_hu,
                             std::span<const registration::View> views, const Transform& start,
                             const registration::Options& options);

}  // namespace tactus::tools
