#include "kernels/array_view.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace tactus {
namespace {

TEST(ArrayView, SlicesKeepTheirMatrix) {
  std::vector<float> values(24);
  const ArrayView<const float> slice = ArrayView<float>{values.data(), {3, 2}, 4}.slice(1, 2);
  EXPECT_EQ(slice.checked("a slice", {3, 2}, 2), &values[6]);
  EXPECT_EQ(slice.bytes(), 12 * sizeof(float));
}

TEST(ArrayView, AMismatchNamesBothShapes) {
  try {
    ArrayView<float>{nullptr, {3, 2}, 4}.checked("the batch", {2, 3});
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "the batch has the shape 3 x 2 x 4, but 2 x 3 is needed");
  }
}

}  // namespace
}  // namespace tactus
