#include <list>

#include "io/fail.hpp"
#include "io/formats/mrd/format.hpp"
#include "io/system/pending_file.hpp"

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

std::unique_ptr<MessageSink> create_message_stream(const std::filesystem::path& path) {
  return std::make_unique<StreamWriter>(path);
}

}  // namespace tactus::io
