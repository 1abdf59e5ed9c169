#include "runtime/serve/admission.h"

#include <latch>

#include "tests/support/manual_clock.h"
#include "tests/support/test_device.h"
#include "tests/support/threads.h"

namespace seam {
namespace {

constexpr char kNegation[] = "g (float[batch, 4] x) => (y) { y = Neg(x) }";

Request RowsOfFour(int64_t rows) { return {.inputs = {{"x", Iota({rows, 4})}}}; }

class AdmissionTest : public testing::Test {
 protected:
  void Load(const Bundle& bundle, QueueLimits limits = {}) {
    model = Must(
        Model::Load(bundle, {.cpu = &TestCpu(), .cpu_threads = &thread, .clock = &clock}, limits));
  }

  static Bundle Negation() {
    return Must(PackFor("cpu", ParseModel(kNegation), {.buckets = {{"batch", {1, 4}}}})).bundle;
  }

  ManualClock clock;
  WorkQueue thread{1};
  std::unique_ptr<Model> model;
};

TEST_F(AdmissionTest, AnswersAtTheDeadlineWhileEveryThreadIsBusy) {
  Load(Negation());
  const HeldThread held(thread);
  Request request = RowsOfFour(1);
  request.deadline = clock.Now() + absl::Milliseconds(50);
  FutureResponse response = SubmitTo(*model, std::move(request));
  clock.Advance(absl::Milliseconds(49));
  EXPECT_FALSE(IsReady(response));
  clock.Advance(absl::Milliseconds(1));
  ASSERT_TRUE(IsReady(response));
  EXPECT_THAT(response.get(), FailsWith(absl::StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(model->request_statistics().waiting, 0);
  EXPECT_EQ(model->request_statistics().failure.count, 1);
}

TEST_F(AdmissionTest, AnswersAtTheDeadlineDuringACallToTheDevice) {
  TestBoard board;
  std::latch entered(1);
  std::latch released(1);
  board.device.before_run = [&] {
    entered.count_down();
    released.wait();
    return absl::OkStatus();
  };
  Processors processors = board.processors();
  processors.clock = &clock;
  const auto on_device = Must(Model::Load(
      board.Convert(
          Must(PackFor("ascend-310b", ParseModel(kNegation), {.keep_crumbs = true})).bundle),
      processors));
  Request request = RowsOfFour(1);
  request.deadline = clock.Now() + absl::Seconds(1);
  const FutureResponse response = SubmitTo(*on_device, std::move(request));
  entered.wait();
  clock.Advance(absl::Seconds(1));
  EXPECT_TRUE(IsReady(response));
  released.count_down();
  ASSERT_TRUE(Eventually([&] { return on_device->batch_statistics().count == 1; }));
  EXPECT_EQ(on_device->request_statistics().success.count, 0);
}

TEST_F(AdmissionTest, RefusesAFullQueueButGivesAwayThePlacesOfTheCancelled) {
  Load(Negation(), {.requests = 2});
  HeldThread held(thread);
  Request doomed = RowsOfFour(1);
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  doomed.cancelled = cancelled;
  FutureResponse first = SubmitTo(*model, std::move(doomed));
  FutureResponse second = SubmitTo(*model, RowsOfFour(1));
  EXPECT_THAT(SubmitTo(*model, RowsOfFour(1)).get(),
              FailsWith(absl::StatusCode::kResourceExhausted, "queue is full (2 requests"));
  *cancelled = true;
  FutureResponse third = SubmitTo(*model, RowsOfFour(1));
  held.Release();
  EXPECT_THAT(first.get(), FailsWith(absl::StatusCode::kCancelled, "cancelled"));
  Must(second.get());
  Must(third.get());
}

TEST_F(AdmissionTest, CountsASplitRequestWholeAndOnce) {
  // A row has 16 bytes, so two of these requests fit, though ten of their first parts would.
  Load(Negation(), {.bytes = 640});
  HeldThread held(thread);
  FutureResponse first = SubmitTo(*model, RowsOfFour(20));
  FutureResponse second = SubmitTo(*model, RowsOfFour(20));
  FutureResponse third = SubmitTo(*model, RowsOfFour(20));
  held.Release();
  EXPECT_THAT(third.get(), FailsWith(absl::StatusCode::kResourceExhausted, "queue is full"));
  Must(first.get());
  Must(second.get());
  EXPECT_EQ(model->batch_statistics().count, 10);
  EXPECT_EQ(model->request_statistics().success.count, 2);
  EXPECT_EQ(model->request_statistics().queue.count, 2);
}

TEST_F(AdmissionTest, CountsAFailureInAnyStage) {
  Load(PackWithPost("g (int64[1] i) => (k) { k = Abs(i) }",
                    "g (int64[1] k) => (y) <float[2] t = {5, 6}> { m = Neg(k) y = Gather(t, m) }"));
  Must(model->SubmitAndWait({.inputs = {{"i", Int64s({1}, {1})}}}));
  EXPECT_THAT(model->SubmitAndWait({.inputs = {{"i", Int64s({1}, {9})}}}), IsRefused("post: "));
  EXPECT_THAT(model->SubmitAndWait({.inputs = {{"i", Tensor::Allocate(DType::kString, {1})}}}),
              IsRefused("how an image becomes"));
  EXPECT_EQ(model->request_statistics().success.count, 1);
  EXPECT_EQ(model->request_statistics().failure.count, 2);
}

TEST(Reply, AnswersEvenIfItIsDropped) {
  absl::Status status;
  {
    const Reply reply(
        [&](const absl::StatusOr<Response>& response) { status = response.status(); });
  }
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kInternal, "without a result"));
}

}  // namespace
}  // namespace seam
