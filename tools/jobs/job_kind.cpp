#include "tools/jobs/job_kind.hpp"

#include <map>

#include "io/mrd/study_header.hpp"
#include "tools/jobs/register/register_job.hpp"
#include "tools/jobs/replay/replay_job.hpp"
#include "tools/jobs/segment/segment_job.hpp"
#include "tools/jobs/tomo/tomo_job.hpp"

namespace tactus::service {

std::unique_ptr<JobPlan> plan_job(Fields& request, const JobSources& sources) {
  const std::map<std::string, decltype(&plan_job)> readers{{"register", plan_registration},
                                                           {"replay", plan_replay},
                                                           {"segment", plan_segmentation},
                                                           {"tomo", plan_tomography}};
  std::vector<std::string> kinds;
  kinds.reserve(readers.size());
  for (const auto& [kind, reader] : readers) kinds.push_back(kind);
  std::unique_ptr<JobPlan> plan = readers.at(request.choice("kind", kinds))(request, sources);
  if (request.text("kind") == "tomo" && request.has("header") &&
      !io::mrd::parse_study(request.text("header", io::kMaxHeaderBytes)))
    throw UsageError(R"("header" must be the XML of an MRD header)");
  request.refuse_others();
  return plan;
}

}  // namespace tactus::service
