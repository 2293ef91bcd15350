#include "tools/jobs/replay/replay_remotely.hpp"

#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/client/replies.hpp"
#include "tools/client/script.hpp"
#include "tools/jobs/job_client.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::tools {
namespace {

using service::Json;

Json upload_messages(service::JobClient& job, tactus::client::MessageGrouper& groups) {
  constexpr std::size_t kPieceBytes = 64 * io::kMebibyte;
  Json ids = Json::array();
  std::string piece;
  const auto upload = [&] {
    ids.push_back(job.upload(std::as_bytes(std::span<const char>(std::exchange(piece, {})))));
  };
  while (const std::optional<tactus::client::MessageGroup> group = groups.next()) {
    if (piece.size() >= kPieceBytes) upload();
    for (const tactus::client::Outgoing& message : group->messages) piece += message.bytes.to_string_view();
  }
  upload();
  return {{"array", ids}, {"type", "uint8"}};
}

}  // namespace

int replay_remotely(const Arguments& arguments) {
  for (const char* option : {"report", "pace", "trace"}) {
    if (arguments.has(option)) io::fail<UsageError>("--{} does not go with --server", option);
  }
  const InterruptGuard interrupts;
  const tactus::client::Script script = tactus::client::write_script(arguments);
  const tactus::client::Preview preview(script, arguments);
  const io::ScanDescription& scan = preview.scan;
  OutputSet outputs(interrupts, data_files(arguments));
  ImageFiles files(
      outputs, arguments.all("output"), scan,
      {script.name, arguments.text("trajectory"), arguments.text("noise"), arguments.text("keys")}, {});
  files.set_period_ms(tactus::client::stated_period_ms(script));
  service::JobClient job(arguments, interrupts);
  tactus::client::MessageGrouper groups(open_input(script), script);
  job.run({{"kind", "replay"}, {"messages", upload_messages(job, groups)}});

  tactus::client::Replies replies(files, scan);
  const std::string images = job.images();
  for (std::string_view rest = images; !rest.empty();) replies.take(io::mrd::Message::take_first(rest));
  files.finish();
  outputs.publish();
  std::vector<std::string> notes = groups.notes();
  files.append_notes(notes);
  for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", note);
  fmt::print(stderr, "Wrote {} images from {} to {}\n",
             service::parse_object(job.result()).at("frames").get<long>(), job.url(),
             fmt::join(files.paths(), ", "));
  return 0;
}

}  // namespace tactus::tools
