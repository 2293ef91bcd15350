// tactus replay --server: sends any input as MRD messages, and writes the images that come back.
#include <nlohmann/json.hpp>

#include "io/fail.hpp"
#include "tools/cli/command_inputs.hpp"
#include "tools/client/replies.hpp"
#include "tools/client/script.hpp"
#include "tools/jobs/job_client.hpp"
#include "tools/jobs/replay/replay.hpp"

namespace tactus::tools {

int replay_remotely(const Arguments& arguments) {
  for (const char* option : {"report", "pace", "trace"}) {
    if (arguments.has(option)) io::fail<UsageError>("--{} does not go with --server", option);
  }
  const InterruptGuard interrupts;
  const client::Script script = client::write_script(arguments);
  const client::Preview preview(script, arguments);
  const io::ScanDescription& scan = preview.scan;
  OutputSet outputs(interrupts, data_files(arguments));
  ImageFiles files(
      outputs, arguments.all("output"), scan,
      {script.name, arguments.text("trajectory"), arguments.text("noise"), arguments.text("keys")}, {});
  files.set_period_ms(client::stated_period_ms(script));
  JobClient job(arguments, interrupts);
  client::MessageGrouper groups(open_input(script), script);
  while (const std::optional<client::MessageGroup> group = groups.next()) {
    for (const client::Outgoing& message : group->messages) job.append_bytes(message.bytes.to_string_view());
  }
  job.run({{"kind", "replay"}, {"messages", job.end_array()}});

  client::Replies replies(files, scan);
  const std::string images = job.download("images");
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
