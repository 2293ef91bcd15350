#include "tools/jobs/replay/replay_pipes.hpp"

#include <algorithm>

namespace tactus::tools {

bool reads_standard_input(const Arguments& arguments) { return arguments.operands.front() == "-"; }

bool writes_standard_output(const Arguments& arguments) {
  return std::ranges::count(arguments.all("output"), "-") > 0;
}

Arguments with_files_only(Arguments arguments) {
  if (reads_standard_input(arguments)) arguments.operands.front() = "/dev/stdin";
  std::erase(arguments.options["output"], "-");
  return arguments;
}

void PipedImages::write(const protocols::FrameSlot& slot, const sched::FrameEnd& end) {
  for (const io::SharedBytes& message : encoder_->encode_frame(slot, end)) output_.write(*message);
}

void PipedImages::close() {
  std::string message;
  io::mrd::append_close(message);
  output_.write(message);
}

}  // namespace tactus::tools
