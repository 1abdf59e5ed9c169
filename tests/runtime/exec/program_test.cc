// The executor's contract, on a device with its own strided memory that completes late.
#include <latch>

#include "tests/support/test_device.h"

namespace seam {
namespace {

constexpr char kDeviceLoop[] =
    R"(g (float[n, 3] x, float[n, 3] bias, int64 trips) => (float[n, 3] y) {
  start = Tanh(x)
  last = Loop(trips, "", start) <body = b (int64 i, bool go, float[?, 3] s) => (bool go, float[?, 3] next) {
    sum = Add(s, bias)
    next = Sin(sum)
  }>
  y = Relu(last)
})";

class ProgramTest : public testing::Test {
 protected:
  static Job LoopJob(int64_t rows, int64_t trips) {
    return {.inputs = {{"x", Noise({rows, 3}, 1)},
                       {"bias", Noise({rows, 3}, 2)},
                       {"trips", Int64s({}, {trips})}},
            .sizes = {{"n", rows}}};
  }

  void ExpectRight(const Job& job) {
    EXPECT_TRUE(SameValues(Must(program->RunAndWait(job)).outputs,
                           RunUncut(ParseModel(kDeviceLoop), job.inputs)));
  }

  TestBoard board;
  TestDevice& device = board.device;
  std::unique_ptr<Program> program = board.Load(ParseModel(kDeviceLoop), {.dims = {"n=2,4"}});
};

TEST_F(ProgramTest, TensorsStayOnTheDeviceAcrossStepsAndTripsEvenWhenPadded) {
  ExpectRight(LoopJob(3, 50));
  EXPECT_EQ(device.runs, 52);
  EXPECT_EQ(device.uploads, 2);
  EXPECT_EQ(device.downloads, 1);
}

TEST_F(ProgramTest, BuffersAreAllocatedAtLoad) {
  const int warm = device.allocations;
  ExpectRight(LoopJob(4, 200));
  ExpectRight(LoopJob(1, 5));
  EXPECT_EQ(device.allocations, warm);
  program.reset();
  EXPECT_EQ(device.live_buffers, 0);
}

TEST_F(ProgramTest, AShapeThatFitsNoVariantRunsOnTheCpuAndSaysSo) {
  for (const int64_t rows : {5, 0}) {
    ExpectRight(LoopJob(rows, 2));
    EXPECT_EQ(Must(program->RunAndWait(LoopJob(rows, 2))).usage.fallback_steps, 4);
  }
  EXPECT_EQ(device.runs, 0);
}

TEST_F(ProgramTest, TheCpuWorksOnOneRunWhileTheDeviceHoldsAnother) {
  std::latch entered(1);
  std::latch released(1);
  std::latch finished(1);
  device.before_run = [&] {
    if (!entered.try_wait()) entered.count_down();
    released.wait();
    return absl::OkStatus();
  };
  board.cpu_thread.Post([&] {
    program->Run(LoopJob(2, 0), [&](const absl::StatusOr<JobResult>&) { finished.count_down(); });
  });
  entered.wait();
  board.cpu_thread.Post([&] {
    program->Run(LoopJob(5, 3), [&](const absl::StatusOr<JobResult>& result) {
      EXPECT_TRUE(result.ok());
      EXPECT_FALSE(finished.try_wait());
      released.count_down();
    });
  });
  finished.wait();
}

TEST_F(ProgramTest, AShortRunOvertakesALongLoopOnEitherProcessor) {
  for (const int64_t rows : {2, 5}) {
    std::vector<int64_t> order;
    std::latch running(2);
    board.cpu_thread.Post([&] {
      for (const int64_t trips : {100, 2}) {
        board.cpu_thread.Post([&, trips] {
          program->Run(LoopJob(rows, trips), [&, trips](const absl::StatusOr<JobResult>&) {
            order.push_back(trips);
            running.count_down();
          });
        });
      }
    });
    running.wait();
    EXPECT_THAT(order, testing::ElementsAre(2, 100));
  }
}

TEST_F(ProgramTest, AFrameThatTimedOutKeepsItsBuffersAndIsNotReused) {
  device.before_run = [] { return absl::DeadlineExceededError("no answer"); };
  const int reserved = device.allocations;
  for (int run = 0; run <= program->lanes(); ++run) {
    EXPECT_THAT(program->RunAndWait(LoopJob(2, 1)),
                FailsWith(absl::StatusCode::kDeadlineExceeded, "'device_0': no answer"));
  }
  EXPECT_GT(device.allocations, reserved);
  EXPECT_EQ(device.live_buffers, device.allocations);
}

TEST_F(ProgramTest, AFailedDeviceCallIsAnErrorAndSpoilsNothing) {
  device.before_run = [&] {
    return device.runs == 3 ? absl::InternalError("bus error") : absl::OkStatus();
  };
  EXPECT_THAT(program->RunAndWait(LoopJob(2, 5)),
              FailsWith(absl::StatusCode::kInternal, "bus error"));
  device.before_run = [] { return absl::OkStatus(); };
  ExpectRight(LoopJob(2, 5));
}

TEST_F(ProgramTest, StopsBetweenTripsWhenInterruptedOrPastTheLimit) {
  Job job = LoopJob(2, int64_t{1} << 60);
  job.max_trips = 20;
  EXPECT_THAT(program->RunAndWait(job),
              FailsWith(absl::StatusCode::kResourceExhausted, "limit of 20 trips"));
  device.runs = 0;
  job.interrupted = [&] {
    return device.runs < 7 ? absl::OkStatus() : absl::CancelledError("enough");
  };
  EXPECT_THAT(program->RunAndWait(job), FailsWith(absl::StatusCode::kCancelled, "enough"));
  EXPECT_EQ(device.runs, 7);
}

TEST_F(ProgramTest, AnyStepRunsAlone) {
  const Tensor zeros = Floats({1, 3}, {0, 0, 0});
  const auto body = Must(program->RunAndWait(
      {.inputs = {{"s", zeros}, {"bias", zeros}}, .sizes = {{"n", 1}}, .step = "device_2"}));
  EXPECT_TRUE(SameValues(body.outputs, {{"next", zeros}}));
  const auto loop = Must(program->RunAndWait(
      {.inputs = {{"start", Iota({1, 3})}, {"bias", zeros}, {"trips", Int64s({}, {0})}},
       .sizes = {{"n", 1}},
       .step = "loop_1"}));
  EXPECT_TRUE(SameValues(loop.outputs, {{"last", Iota({1, 3})}}));
  EXPECT_THAT(program->RunAndWait({.step = "device_2"}), IsRefused("'bias' is missing"));
}

TEST_F(ProgramTest, AnObserverSeesEverySlotUnderItsOwnNameAndShape) {
  struct Recorder : Observer {
    bool Wants(const ValueSpec&) const override { return true; }
    void Observe(const ValueSpec& slot, std::span<const int64_t> trips,
                 const Value& value) override {
      seen.push_back(absl::StrCat(slot.original_name, trips.empty() ? "" : ShapeToString(trips),
                                  " ", Describe(value)));
    }
    std::vector<std::string> seen;
  } recorder;
  Job job = LoopJob(3, 1);
  job.observer = &recorder;
  ExpectRight(job);
  EXPECT_THAT(recorder.seen,
              testing::ElementsAre("x float32[3,3]", "bias float32[3,3]", "trips int64[]",
                                   "start float32[3,3]", "i[0] int64[]", "go[0] bool[]",
                                   "s[0] float32[3,3]", "next[0] float32[3,3]",
                                   "trips(last) int64[]", "last float32[3,3]", "y float32[3,3]"));
}

TEST(Program, TakesAValueFromOneSegmentsScaleToTheNext) {
  TestBoard board;
  board.device.scale = 0.25;
  const auto program = board.Load(
      ParseModel("g (float[3] x) => (float[3] y) { a = Relu(x) y = Add(a, a) }"), {.cuts = {"a"}});
  EXPECT_EQ(Text(Must(program->RunAndWait({.inputs = {{"x", Floats({3}, {-1, 1.5, 100})}}}))
                     .outputs[0]
                     .value),
            "float32[3] 0 3 63.5");
}

TEST(Program, ChecksIndicesAndNarrowedIntegersBeforeTheDeviceSeesThem) {
  auto model = ParseModel(R"(g (int64[2] ids, int64 count) => (float[2, 4] y) <int64 one = {1}> {
    shifted = Add(ids, one)
    rows = Gather(table, shifted)
    factor = Cast<to = 1>(count)
    y = Mul(rows, factor)
  })");
  AddWeights(model, "table", {5, 4});
  TestBoard board;
  const auto program = board.Load(model, {.keep_crumbs = true}, "rdk-x5");
  const auto run = [&](int64_t id, int64_t count) {
    return program->RunAndWait(
        {.inputs = {{"ids", Int64s({2}, {0, id})}, {"count", Int64s({}, {count})}}});
  };
  EXPECT_TRUE(SameValues(Must(run(3, 2)).outputs, RunUncut(model, {{"ids", Int64s({2}, {0, 3})},
                                                                   {"count", Int64s({}, {2})}})));
  EXPECT_THAT(run(4, 2), IsRefused("input 'shifted': element 1 is 5, outside the range -5 to 4"));
  EXPECT_THAT(run(3, int64_t{1} << 40), IsRefused("input 'count'"));
}

}  // namespace
}  // namespace seam
