#include "service/grpc/server/inflow.h"

#include <cstdint>
#include <map>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace seam {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class InflowTest : public ::testing::Test {
 protected:
  static constexpr int64_t kMiB = 1 << 20;

  std::map<std::string, int64_t> received_ = {{"a", 900 * kMiB}, {"b", 0}};
  Inflow inflow_{100 * kMiB, [this](const std::string& peer) -> Inflow::ByteCounter {
                   return [this, peer] { return received_.at(peer); };
                 }};
};

TEST_F(InflowTest, EndsTheLargestOnceAllTogetherPassTheLimit) {
  EXPECT_THAT(inflow_.Review({"a", "b"}), IsEmpty());
  received_["a"] += 40 * kMiB;
  received_["b"] += 50 * kMiB;
  EXPECT_THAT(inflow_.Review({"a", "b"}), IsEmpty());
  received_["b"] += 20 * kMiB;
  EXPECT_THAT(inflow_.Review({"a", "b"}), ElementsAre("b"));
}

TEST_F(InflowTest, WholeMessagesAndTheirHeadersNeitherCountNorEarnCredit) {
  for (int review = 0; review < 500; ++review) {
    for (int message = 0; message < 1000; ++message) {
      received_["a"] += 1000 + 300;
      inflow_.OnMessage("a", 1000);
    }
    ASSERT_THAT(inflow_.Review({"a"}), IsEmpty());
  }
  received_["a"] += 101 * kMiB;
  EXPECT_THAT(inflow_.Review({"a"}), ElementsAre("a"));
}

TEST_F(InflowTest, ForgetsWhatACancelledCallHadSent) {
  for (int call = 0; call < 3; ++call) {
    ASSERT_THAT(inflow_.Review({"a"}), IsEmpty());
    received_["a"] += 90 * kMiB;
    ASSERT_THAT(inflow_.Review({"a"}), IsEmpty());
    inflow_.OnReadFailed("a");
  }
}

}  // namespace
}  // namespace seam
