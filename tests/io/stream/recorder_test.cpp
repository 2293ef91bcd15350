#include "io/stream/scan_recorder.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>
#include <fstream>
#include <future>

#include "support/scratch_folder.hpp"

namespace tactus::io {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class RecorderTest : public testing::Test {
 protected:
  std::string recorded() const {
    std::ifstream file(options.file);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  ScratchFolder folder;
  std::vector<std::string> alarms;
  RecorderOptions options{.file = folder / "scan.mrd",
                          .backlog_bytes = 3500,
                          .on_stop = [this](const std::string& cause) { alarms.push_back(cause); }};
};

TEST_F(RecorderTest, AStalledDiskHoldsNobodyUpAndEndsItWithoutAHole) {
  std::promise<void> disk;
  options.write = [recovery = disk.get_future().share()](int file, const void* bytes, std::size_t size) {
    recovery.wait();
    return ::write(file, bytes, size);
  };
  {
    ScanRecorder recorder(options);
    for (const char letter : {'a', 'b', 'c'}) recorder.append(Packet::of(std::string(1000, letter)));
    disk.set_value();
    recorder.flush(std::chrono::minutes(1));
    recorder.append(Packet::of("d"));
  }
  EXPECT_THAT(alarms, ElementsAre(HasSubstr("behind")));
  EXPECT_EQ(recorded(), std::string(1000, 'a') + std::string(1000, 'b'));
}

TEST_F(RecorderTest, AFullDiskLeavesWholeMessages) {
  options.write = [room = 7](int file, const void* bytes, std::size_t /*size*/) mutable -> ssize_t {
    errno = ENOSPC;
    return room-- > 0 ? ::write(file, bytes, 1) : -1;
  };
  {
    ScanRecorder recorder(options);
    for (const char* message : {"one", "two", "three", "4"}) recorder.append(Packet::of(message));
  }
  EXPECT_THAT(alarms, ElementsAre(HasSubstr("No space left")));
  EXPECT_EQ(recorded(), "onetwo");
}

TEST_F(RecorderTest, SyncsItsFolderAndItsFileAsItGrowsAndAtItsEnd) {
  std::atomic<bool> has_synced_folder = false;
  std::atomic<off_t> synced_bytes = 0;
  options.sync_interval = std::chrono::milliseconds(1);
  options.sync = [&](int file) {
    struct stat status {};
    fstat(file, &status);
    if (S_ISDIR(status.st_mode)) has_synced_folder = true;
    if (S_ISREG(status.st_mode)) synced_bytes = status.st_size;
    synced_bytes.notify_all();
    return 0;
  };
  ScanRecorder recorder(options);
  recorder.append(Packet::of("one"));
  synced_bytes.wait(0);
  EXPECT_TRUE(has_synced_folder);
  recorder.append(Packet::of("two"));
  EXPECT_TRUE(recorder.finish(std::chrono::minutes(1)));
  EXPECT_EQ(synced_bytes, 6);
}

TEST_F(RecorderTest, ASyncThatHangsHoldsUpNoWriteAndOneThatFailsIsTold) {
  std::promise<void> disk;
  options.sync = [recovery = disk.get_future().share()](int /*file*/) {
    recovery.wait();
    errno = EIO;
    return -1;
  };
  ScanRecorder recorder(options);
  recorder.append(Packet::of("one"));
  EXPECT_TRUE(recorder.flush(std::chrono::minutes(1)));
  EXPECT_FALSE(recorder.finish(std::chrono::milliseconds(1)));
  disk.set_value();
  EXPECT_TRUE(recorder.finish(std::chrono::minutes(1)));
  EXPECT_THAT(alarms, ElementsAre(HasSubstr("may not have reached the disk")));
}

TEST_F(RecorderTest, ReplacesNoFile) {
  std::ofstream(options.file) << "older";
  ScanRecorder(options).append(Packet::of("newer"));
  EXPECT_THAT(alarms, ElementsAre(HasSubstr("exists")));
  EXPECT_EQ(recorded(), "older");
}

}  // namespace
}  // namespace tactus::io
