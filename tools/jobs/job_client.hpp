// The side of a command that has --server. See docs/api.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/client/api_client.hpp"
#include "tools/jobs/job_runner.hpp"

namespace tactus::tools {

/// Returns --server, --keep and --keys, which the command of every kind has.
std::vector<Option> server_options();

/// Runs a job on a service, and waits out a restart of that. Failures are Errors.
class JobClient final : public JobRunner {
 public:
  JobClient(const Arguments& arguments, const InterruptGuard& interrupts);
  /// Cancels the job if it runs, and deletes its arrays and, without --keep, the job.
  ~JobClient() override;

  const std::string& url() const { return api_.url(); }

  void append(ArrayPiece piece) override;
  /// Adds to an array of uint8.
  void append_bytes(std::string_view bytes);
  Json end_array() override;

  std::string run(Json request) override;

  std::string result() override { return download("result"); }
  std::string picture() override { return download("picture"); }
  std::shared_ptr<const Volume> volume(const std::string& name) override;
  std::string download(const std::string& route) { return api_.ask("GET", job_path_ + "/" + route); }

 private:
  void upload();

  client::ApiClient api_;
  bool keeps_job_;
  std::string unsent_;
  std::string type_ = "uint8";
  std::vector<std::string> ids_;  ///< of the unfinished array
  std::vector<std::string> array_paths_;
  std::string job_path_;
};

}  // namespace tactus::tools
