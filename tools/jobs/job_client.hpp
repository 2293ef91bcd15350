// The side of a command that has --server. See docs/api.md.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tools/client/api_client.hpp"
#include "tools/service/live_state.hpp"

namespace tactus::service {

/// --server, --keep and --keys.
std::vector<tools::Option> server_options();

/// Runs one job of any kind on a service, and waits out a restart of that. Failures are Errors.
class JobClient {
 public:
  /// Throws unless the service answers and takes the token.
  JobClient(const tools::Arguments& arguments, const tools::InterruptGuard& interrupts);
  /// Cancels the job if it runs, and deletes its arrays and, without --keep, the job.
  ~JobClient();

  const std::string& url() const { return api_.url(); }

  /// Returns the array's id.
  std::string upload(std::span<const std::byte> bytes);
  /// Shows the progress until the job is done. Throws its error if it fails.
  void run(Json request);
  std::string result();
  std::string picture();
  /// MRD messages.
  std::string images();
  /// A MetaImage file. `feature` is empty for the volume itself.
  std::string volume(const std::string& feature);

 private:
  client::ApiClient api_;
  bool keeps_job_;
  std::vector<std::string> array_paths_;
  std::string job_path_;
};

}  // namespace tactus::service
