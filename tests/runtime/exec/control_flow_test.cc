// Loop, Scan and If on the host, against ONNX Runtime's own.
#include "absl/strings/substitute.h"
#include "tests/support/models.h"

namespace seam {
namespace {

// Returns the outputs, for a test that also wants to spell them out.
NamedValues ExpectSameAsUncut(const std::string& graph, const NamedValues& inputs) {
  const onnx::ModelProto model = ParseModel(graph);
  const Packed packed = Must(PackFor("cpu", model, {.check = false}));
  EXPECT_THAT(Outline(packed.plan), testing::Not(testing::ContainsRegex("Loop|Scan|If")));
  NamedValues outputs = OnCpu(packed.bundle)(inputs);
  EXPECT_TRUE(SameValues(outputs, RunUncut(model, inputs)));
  return outputs;
}

std::string CountTrips(const char* count, const char* condition, int64_t trips, bool start) {
  const std::string graph = absl::Substitute(
      R"(g (int64 m, bool c, float[2] x) => (float[2] y, int64[?] trips) <int64 three = {3}> {
    y, trips = Loop($0, $1, x) <body = b (int64 i, bool go, float[2] s) => (bool more, float[2] next, int64 trip) {
      more = Less(i, three)
      next = Add(s, x)
      trip = Identity(i)
    }>
  })",
      count, condition);
  return Text(ExpectSameAsUncut(
                  graph, {{"m", Int64s({}, {trips})}, {"c", Bool(start)}, {"x", Iota({2})}})[1]
                  .value);
}

TEST(HostLoop, EndsOnTheCountOrTheConditionWhicheverComesFirst) {
  EXPECT_EQ(CountTrips("m", "c", 2, true), "int64[2] 0 1");
  EXPECT_EQ(CountTrips("m", "c", 9, true), "int64[4] 0 1 2 3");
  EXPECT_EQ(CountTrips("\"\"", "c", 0, true), "int64[4] 0 1 2 3");
  EXPECT_EQ(CountTrips("m", "\"\"", 2, false), "int64[2] 0 1");
  EXPECT_EQ(CountTrips("\"\"", "\"\"", 0, false), "int64[4] 0 1 2 3");
}

TEST(HostLoop, MakesNoTrips) {
  EXPECT_EQ(CountTrips("m", "c", 0, true), "int64[0]");
  EXPECT_EQ(CountTrips("m", "c", -1, true), "int64[0]");
  EXPECT_EQ(CountTrips("m", "c", 5, false), "int64[0]");
}

TEST(HostLoop, SwapsCarriedValuesAndLetsThemGrow) {
  const NamedValues outputs =
      ExpectSameAsUncut(R"(g (float[1] p, float[1] q) => (float[?] a, float[?] b) <int64 n = {3}> {
    a, b = Loop(n, "", p, q) <body = body (int64 i, bool go, float[?] u, float[?] v) => (bool go, float[?] old, float[?] both) {
      both = Concat<axis = 0>(u, v)
      old = Identity(v)
    }>
  })",
                        {{"p", Floats({1}, {1})}, {"q", Floats({1}, {2})}});
  EXPECT_EQ(Text(outputs[1].value), "float32[5] 1 2 2 1 2");
}

TEST(HostLoop, NestsAndCapturesFromEveryOuterScope) {
  ExpectSameAsUncut(R"(g (float[2] x, int64 n) => (float[2] y) <int64 one = {1}> {
    scale = Tanh(x)
    y = Loop(n, "", x) <body = outer (int64 i, bool go, float[2] s) => (bool go, float[2] t) {
      t = Loop(i, "", s) <body = inner (int64 j, bool on, float[2] u) => (bool on, float[2] v) {
        early = Less(j, one)
        v = If(early) <then_branch = a () => (float[2] r) { r = Mul(u, scale) },
                       else_branch = b () => (float[2] r) { r = Add(u, s) }>
      }>
    }>
  })",
                    {{"x", Noise({2})}, {"n", Int64s({}, {4})}});
}

TEST(HostLoop, CarriesASequence) {
  const NamedValues outputs = ExpectSameAsUncut(R"(g (float[2] x, int64 n) => (seq(float[2]) all) {
    none = SequenceEmpty()
    all = Loop(n, "", none) <body = b (int64 i, bool go, seq(float[2]) s) => (bool go, seq(float[2]) t) { t = SequenceInsert(s, x) }>
  })",
                                                {{"x", Iota({2})}, {"n", Int64s({}, {3})}});
  EXPECT_EQ(Text(outputs[0].value), "a sequence of 3 float32 tensors");
}

TEST(HostLoop, RefusesAScanOutputThatChangesShape) {
  const auto model = ParseModel(R"(g (float[1] x, int64 n) => (float[?] y, float[?, ?] all) {
    y, all = Loop(n, "", x) <body = b (int64 i, bool go, float[?] s) => (bool go, float[?] t, float[?] u) {
      t = Concat<axis = 0>(s, s)
      u = Neg(t)
    }>
  })");
  const OnCpu served(Must(PackFor("cpu", model, {.check = false})).bundle);
  EXPECT_THAT(served.model->SubmitAndWait({.inputs = {{"x", Iota({1})}, {"n", Int64s({}, {2})}}}),
              IsRefused("'all': it is float32[2] in iteration 0, but float32[4] in iteration 1"));
}

TEST(HostScan, WalksAnyAxisInEitherDirection) {
  for (const int axis : {0, 1, -1}) {
    for (const int direction : {0, 1, 2, 3}) {
      ExpectSameAsUncut(
          absl::Substitute(R"(g (float[3] s, float[3, 3] x) => (float[3] last, float[3, 3] all) {
        last, all = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [$0], scan_output_axes = [$0], scan_input_directions = [$1], scan_output_directions = [$2],
          body = b (float[3] u, float[3] row) => (float[3] v, float[3] w) { h = Tanh(u) v = Add(h, row) w = Neg(v) }>
      })",
                           axis, direction % 2, direction / 2),
          {{"s", Noise({3})}, {"x", Noise({3, 3}, 2)}});
    }
  }
}

TEST(HostIf, ReturnsConstantsAndOuterValuesOfUnlikeShapes) {
  for (const bool choice : {true, false}) {
    ExpectSameAsUncut(R"(g (bool c, float[3] x) => (float[?] y) {
      y = If(c) <then_branch = a () => (float[?] k) { k = Constant<value = float[2] {7, 8}>() },
                 else_branch = b () => (float[?] r) { r = Identity(x) }>
    })",
                      {{"c", Bool(choice)}, {"x", Iota({3})}});
  }
}

}  // namespace
}  // namespace seam
