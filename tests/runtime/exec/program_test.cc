// The executor's contract, on a device with its own strided memory that completes late.
#include <latch>

#include "tests/support/test_device.h"
#include "tests/support/threads.h"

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
  std::unique_ptr<Program> program =
      board.Load(ParseModel(kDeviceLoop), {.buckets = {{"n", {2, 4}}}});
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

TEST_F(ProgramTest, ACallThatTimedOutKeepsItsBuffersUntilItHasEnded) {
  device.is_late = true;
  EXPECT_THAT(program->RunAndWait(LoopJob(2, 1)),
              FailsWith(absl::StatusCode::kUnavailable, "'device_0': no answer"));
  EXPECT_EQ(board.device_queue.state(), DeviceQueue::State::kSuspect);
  program.reset();
  EXPECT_EQ(device.live_buffers, 2);
  device.is_late = false;
  EXPECT_TRUE(Eventually([&] { return device.live_buffers == 0; }));
}

TEST_F(ProgramTest, RecoversFromAnyNumberOfTimeoutsWithoutGrowing) {
  const int reserved = device.allocations;
  for (int timeout = 0; timeout < 20; ++timeout) {
    device.is_late = true;
    EXPECT_FALSE(program->RunAndWait(LoopJob(2, 1)).ok());
    device.is_late = false;
    ASSERT_TRUE(
        Eventually([&] { return board.device_queue.state() == DeviceQueue::State::kHealthy; }));
  }
  ExpectRight(LoopJob(2, 1));
  EXPECT_EQ(device.allocations, reserved);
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
  Processors limited = board.processors();
  limited.limits.trips = 20;
  program = Must(Program::Load(Must(Bundle::Open(board.folder.path() / "model.seam")), limited));
  EXPECT_THAT(program->RunAndWait(job),
              FailsWith(absl::StatusCode::kResourceExhausted, "limit of 20 iterations"));
  device.runs = 0;
  job.interrupted = [&] {
    return device.runs < 7 ? absl::OkStatus() : absl::CancelledError("enough");
  };
  EXPECT_THAT(program->RunAndWait(job), FailsWith(absl::StatusCode::kCancelled, "enough"));
  EXPECT_EQ(device.runs, 7);
}

TEST_F(ProgramTest, AnObserverSeesEverySlotUnderItsOwnNameAndShape) {
  struct Recorder : Observer {
    bool Wants(SlotId /*slot*/) const override { return true; }
    absl::StatusOr<std::optional<Tensor>> OnValue(Observation observation) override {
      const std::string trips = observation.trips.empty() ? "" : ShapeToString(observation.trips);
      seen.push_back(absl::StrCat(slots[observation.slot].original_name, trips, " ",
                                  Describe(observation.value.value_or(Value()))));
      return std::nullopt;
    }
    std::vector<ValueSpec> slots;
    std::vector<std::string> seen;
  } recorder;
  recorder.slots = program->manifest().slots();
  Job job = LoopJob(3, 1);
  job.observer = &recorder;
  ExpectRight(job);
  EXPECT_THAT(recorder.seen,
              testing::ElementsAre("x float32[3,3]", "bias float32[3,3]", "trips int64[]",
                                   "start float32[3,3]", "i[0] int64[]", "go[0] bool[]",
                                   "s[0] float32[3,3]", "next[0] float32[3,3]",
                                   "trips(last) int64[]", "last float32[3,3]", "y float32[3,3]"));
}

TEST(Program, WarmsUpEveryVariantWhoseSizesItKnows) {
  // This port takes any size, and says nothing of a largest one.
  struct PartlyOpenDevice : TestDevice {
    absl::StatusOr<std::unique_ptr<Segment>> Load(const SegmentSource& source) override {
      if (source.converted.stem() != "device_0_0") return TestDevice::Load(source);
      const std::string graph =
          ParseModel("g (float[?, ?] seam_input_0) => (y) { y = Neg(seam_input_0) }")
              .SerializeAsString();
      return TestCpu().Load({.onnx = graph});
    }
  } device;
  TestBoard board;
  const auto model = ParseModel("g (float[n, 3] x) => (y) { y = Tanh(x) }");
  Bundle bundle =
      board.Convert(Must(PackFor("ascend-310b", model, {.buckets = {{"n", {1, 2, 4}}}})).bundle);
  bundle.manifest().mutable_inputs(0)->set_shape(1, "?");
  DeviceQueue queue(device);
  Must(Must(Program::Load(bundle, {&TestCpu(), &board.cpu_thread, &queue}))->WarmUp());
  EXPECT_EQ(device.runs, 2);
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
