// The contract of devices and streams. What kernels compute is checked by
// tests/tools/commands/selftest_test.cpp.
#include <gmock/gmock.h>

#include <numeric>
#include <stdexcept>

#include "kernels/buffer.hpp"
#include "support/error_message.hpp"
#include "support/on_each_device.hpp"

namespace tactus {
namespace {

using testing::Each;
using testing::HasSubstr;

TEST(Devices, AListMayNameADeviceMoreThanOnce) {
  const std::vector<Device> devices = select_devices("cpu,cpu,cpu");
  ASSERT_EQ(devices.size(), 3);
  EXPECT_THAT(describe(devices[2]), testing::StartsWith("CPU ("));
}

TEST(Devices, TheDefaultIsAGpuIfThereIsOne) {
  EXPECT_EQ(select_devices("").front().is_gpu(), !usable_gpus().empty());
}

TEST(Memory, IsNoLongerCountedOnceItIsReset) {
  const auto stream = Stream::open(Device{});
  Memory memory = stream->allocate(1000, Residence::kDevice);
  EXPECT_EQ(stream->held_bytes(), 1000);
  memory.reset();
  EXPECT_EQ(stream->held_bytes(), 0);
}

TEST(Devices, WrongNamesAreRefused) {
  for (const char* list : {"gpu", "cpu,", "-1", "0x", "99999999999"}) {
    EXPECT_THAT(error_message<UsageError>([&] { select_devices(list); }), HasSubstr("unknown device"))
        << list;
  }
  EXPECT_THAT(error_message([] { select_devices("4096"); }), HasSubstr("GPU 4096 cannot be used"));
}

using StreamTest = OnEachDevice;
TACTUS_ON_EACH_DEVICE(StreamTest);

TEST_P(StreamTest, RecordedWorkRunsOnlyWhenReplayed) {
  const Buffer<std::uint8_t> bytes(stream(), 100);
  const auto recording = stream().record([&] { stream().fill(bytes.data(), 7, bytes.bytes()); });
  EXPECT_THAT(download(stream(), bytes), Each(0));
  recording->replay();
  EXPECT_THAT(download(stream(), bytes), Each(7));
}

TEST_P(StreamTest, ARecordingRefusesWhatWouldStallAFrameAndTheStreamLivesOn) {
  const std::vector<Stream::Work> stalls{[&] { stream().allocate(1, Residence::kDevice); },
                                         [&] { stream().plan_fft(8, 8, 1); }, [&] { stream().plan_gemm(); },
                                         [&] { stream().synchronize(); }, [&] { stream().record([] {}); }};
  for (const Stream::Work& stall : stalls) {
    EXPECT_THAT(error_message<std::logic_error>([&] { stream().record(stall); }),
                HasSubstr("inside a recording"));
  }
  EXPECT_THAT(download(stream(), Buffer<int>(stream(), std::vector{4, 4})), Each(4));
}

TEST_P(StreamTest, BranchesFollowTheirFlagOutsideARecordingToo) {
  const Buffer<int> flags(stream(), std::vector{0, 1});
  const Buffer<std::uint8_t> bytes(stream(), 2);
  for (const int index : {0, 1}) {
    stream().when(flags.data() + index, [&] { stream().fill(bytes.data() + index, 9, 1); });
  }
  EXPECT_THAT(download(stream(), bytes), testing::ElementsAre(0, 9));
}

TEST_P(StreamTest, NestedLoopsEndAtTheirFlagOrTheirCountRecordedOrNot) {
  // Each pass moves a 1 nearer to the front.
  const std::vector<int> start{0, 0, 0, 0, 0, 1, 1};
  const Buffer<int> line(stream(), start);
  const Buffer<int> moved(stream(), start.size());
  const Buffer<int> passes(stream(), 2);
  const auto nested = [&] {
    stream().repeat({100, line.data(), passes.data()}, [&] {
      stream().repeat({2, nullptr, passes.data() + 1}, [&] {
        stream().copy(moved.data(), line.data() + 1, line.bytes() - sizeof(int));
        stream().copy(line.data(), moved.data(), line.bytes() - sizeof(int));
      });
    });
  };
  const auto recording = stream().record(nested);
  for (const Stream::Work& run : {Stream::Work(nested), Stream::Work([&] { recording->replay(); })}) {
    stream().copy(line.data(), start.data(), line.bytes());
    run();
    EXPECT_THAT(download(stream(), passes), testing::ElementsAre(3, 2));
    run();
    EXPECT_THAT(download(stream(), passes), testing::ElementsAre(1, 2));
  }
}

TEST_P(StreamTest, AFenceOrdersTwoStreams) {
  const auto other = Stream::open(stream().device());
  const Buffer<std::uint8_t> bytes(stream(), 1 << 26);
  const auto filled = stream().create_fence();
  stream().fill(bytes.data(), 5, bytes.bytes());
  filled->place();
  filled->hold(*other);
  EXPECT_THAT(download(*other, bytes.data() + bytes.size() - 16, 16), Each(5));
}

TEST_P(StreamTest, CopiesInGapsGoBothWaysInOneListWhateverTheirSizes) {
  const auto job = Stream::open(stream().device(), Urgency::kBackground);
  std::vector<int> sent(5'000'001);
  std::iota(sent.begin(), sent.end(), 1);
  const Buffer<int> earlier(*job, sent);
  const Buffer<int> arrived(*job, sent.size());
  const HostBuffer<int> locked(*job, sent.size());
  std::vector<int> returned(sent.size());
  std::vector<ByteCopy> copies;
  std::size_t first = 0;
  for (const std::size_t size : {1, 0, 3'000'000, 600'000, 1'400'000}) {
    copies.push_back({arrived.data() + first, &sent[first], size * sizeof(int)});
    copies.push_back({&returned[first], earlier.data() + first, size * sizeof(int)});
    first += size;
  }
  copies.push_back({locked.data(), earlier.data(), earlier.bytes()});
  job->copy_all_in_gaps(copies);
  EXPECT_TRUE(returned == sent);
  EXPECT_TRUE(std::equal(sent.begin(), sent.end(), locked.data()));
  EXPECT_TRUE(download(*job, arrived) == sent);
}

TEST_P(StreamTest, TooMuchMemoryIsAnErrorWithTheFigure) {
  EXPECT_THAT(error_message([&] { stream().allocate(std::size_t{1} << 50, Residence::kDevice); }),
              HasSubstr("no room for another 1073741824 MiB"));
}

}  // namespace
}  // namespace tactus
