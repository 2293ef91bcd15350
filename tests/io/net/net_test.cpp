// Addresses, and OpenIGTLink as its own library reads it.
#include <gmock/gmock.h>
#include <igtlClientSocket.h>
#include <igtlImageMessage.h>

#include <numeric>

#include "io/net/client_connection.hpp"
#include "io/net/igtl_server.hpp"
#include "support/error_message.hpp"
#include "support/free_port.hpp"

namespace tactus::io {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

TEST(AllowList, AllowsLoopbackAndWhatItIsGiven) {
  const AllowList list({"192.0.2.64/27", "198.51.100.7", "2001:db8::/32"});
  for (const char* peer :
       {"127.0.0.1", "::1", "192.0.2.64", "192.0.2.95", "::ffff:198.51.100.7", "2001:db8:5::1"})
    EXPECT_TRUE(list.allows(*IpAddress::parse(peer))) << peer;
  for (const char* peer : {"192.0.2.63", "192.0.2.96", "198.51.100.6", "2001:db9::1", "::c000:240"})
    EXPECT_FALSE(list.allows(*IpAddress::parse(peer))) << peer;
  for (const char* entry : {"scanner", "192.0.2.0/33", "192.0.2.0/", "192.0.2.0/1.5", ""})
    EXPECT_THAT(error_message<UsageError>([&] { AllowList({std::string(entry)}); }),
                testing::HasSubstr("allow takes"));
}

TEST(Endpoint, IsLocalOnlyIfThatIsSure) {
  for (const char* endpoint : {"tcp://127.0.0.1:5555", "tcp://[::1]:5555", "ipc:///run/tactus"})
    EXPECT_TRUE(is_local_endpoint(endpoint)) << endpoint;
  for (const char* endpoint : {"tcp://*:5555", "tcp://eth0:5555", "tcp://[::]:5555", "ws://127.0.0.1:1",
                               "tcp://127.0.0.1;0.0.0.0:1"})
    EXPECT_FALSE(is_local_endpoint(endpoint)) << endpoint;
}

class Igtl : public testing::Test {
 protected:
  /// A sagittal slice of 4 × 3 pixels of 10 × 20 mm.
  SharedBytes image_message() {
    std::iota(pixels.begin(), pixels.end(), 1.5F);
    ImageView image{.label = {}, .width = 4, .height = 3, .pixels = pixels};
    image.label.series.slice = 2;
    image.label.geometry = {{1, 2, 3}, {0, 1, 0}, {0, 0, -1}, {-1, 0, 0}};
    ScanDescription scan;
    scan.field_of_view_mm = {40, 60, 8};
    std::string attributes;
    const mrd::ImageHeader header = mrd::ImageDescriber(scan).describe(image, attributes);
    std::string message;
    mrd::append_image(message, header, attributes, bytes_of(image));
    return share(std::move(message));
  }

  igtl::ClientSocket::Pointer connect() const {
    igtl::ClientSocket::Pointer viewer = igtl::ClientSocket::New();
    EXPECT_EQ(viewer->ConnectToServer("127.0.0.1", port), 0);
    return viewer;
  }

  std::vector<float> pixels = std::vector<float>(12);
  int port = free_port();
  IgtlServer server{{.port = port}};
};

TEST_F(Igtl, AViewerGetsThePixelsAndTheirPlaceInRas) {
  const igtl::ClientSocket::Pointer viewer = connect();
  const std::jthread scanner([this, message = image_message()](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield())
      server.publish(message, "a scan with a long name");
  });

  const igtl::ImageMessage::Pointer image = igtl::ImageMessage::New();
  constexpr int kImages = 100;
  for (int count = 0; count < kImages; ++count) {
    const igtl::MessageHeader::Pointer header = igtl::MessageHeader::New();
    header->InitPack();
    ASSERT_EQ(viewer->Receive(header->GetPackPointer(), header->GetPackSize()), header->GetPackSize());
    header->Unpack();
    ASSERT_STREQ(header->GetDeviceType(), "IMAGE");
    image->SetMessageHeader(header);
    image->AllocatePack();
    viewer->Receive(image->GetPackBodyPointer(), image->GetPackBodySize());
    ASSERT_TRUE(image->Unpack(1) & igtl::MessageHeader::UNPACK_BODY) << "the checksum is wrong";
  }

  EXPECT_STREQ(image->GetDeviceName(), "a scan with a  2.0.0");
  EXPECT_EQ(image->GetScalarType(), igtl::ImageMessage::TYPE_FLOAT32);
  EXPECT_EQ(image->GetEndian(), igtl::ImageMessage::ENDIAN_LITTLE);
  EXPECT_EQ(image->GetCoordinateSystem(), igtl::ImageMessage::COORDINATE_RAS);
  EXPECT_EQ(std::memcmp(image->GetScalarPointer(), pixels.data(), sizeof(float) * pixels.size()), 0);
  int size[3];
  float spacing_mm[3];
  igtl::Matrix4x4 placement;
  image->GetDimensions(size);
  image->GetSpacing(spacing_mm);
  image->GetMatrix(placement);
  EXPECT_THAT(size, ElementsAre(4, 3, 1));
  EXPECT_THAT(spacing_mm, ElementsAre(10, 20, 8));
  // Pixel (2, 1) is at LPS (1, 2, 3), so the middle, (1.5, 1), is 5 mm to the front of that.
  EXPECT_THAT(placement[0], Pointwise(FloatNear(1e-5), {0, 0, 1, -1}));
  EXPECT_THAT(placement[1], Pointwise(FloatNear(1e-5), {-1, 0, 0, 3}));
  EXPECT_THAT(placement[2], Pointwise(FloatNear(1e-5), {0, -1, 0, 3}));
}

TEST_F(Igtl, AViewerThatStallsHoldsNobodyUp) {
  const igtl::ClientSocket::Pointer stalled = connect();
  std::string large;
  mrd::append_image(large, mrd::Message(*image_message()).header<mrd::ImageHeader>(), {},
                    std::vector<std::byte>(kMebibyte));
  const auto message = share(large);
  for (int count = 0; count < 100; ++count) {
    server.publish(message, "scan");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  EXPECT_LT(message.use_count(), 10) << "the images pile up";
}

}  // namespace
}  // namespace tactus::io
