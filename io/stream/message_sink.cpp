#include "io/stream/message_sink.hpp"

#include <list>

#include "io/fail.hpp"
#include "io/formats/hdf5/ismrmrd/archive.hpp"
#include "io/system/pending_file.hpp"
#include "io/text/text.hpp"

namespace tactus::io {
namespace {

class StreamWriter : public MessageSink {
 public:
  explicit StreamWriter(const std::filesystem::path& path) : file_(path) {}

  void write(const mrd::Message& message) override { file_.append(message.bytes()); }

  void add_side_file(const std::string& name, std::string_view bytes) override {
    const std::filesystem::path path = file_.path().parent_path() / name;
    if (path == file_.path())
      fail_in(path, "is also the name of a file that its settings need; choose another");
    side_files_.emplace_back(path).append(bytes);
  }

  void finish() override {
    for (PendingFile& file : side_files_) file.commit();
    file_.commit();
  }

 private:
  PendingFile file_;
  std::list<PendingFile> side_files_;
};

}  // namespace

std::unique_ptr<MessageSink> create_message_sink(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".h5") return hdf5::create_archive(path);
  if (extension == ".mrd") return std::make_unique<StreamWriter>(path);
  fail_in<UsageError>(path, "is no format for raw data; end the name in .h5 or .mrd");
}

}  // namespace tactus::io
