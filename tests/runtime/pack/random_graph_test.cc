// Random graphs with control flow, cut at random, must answer as they do uncut: alone, merged and
// padded.
#include <cstdlib>
#include <random>

#include "absl/strings/substitute.h"
#include "drivers/registry.h"
#include "runtime/pack/graph/model_file.h"
#include "runtime/pack/passes/passes.h"
#include "tests/support/test_device.h"

namespace seam {
namespace {

// Every value is float[batch, seq, 4], so any can feed any. $0 is the result, $1 and $2 are
// operands, and $3 and $4 are the nodes of a body that read $0_s and give $0_a and $0_b.
constexpr const char* kPlainBlocks[] = {
    "$0 = Tanh($1)",
    "$0 = Add($1, $2)",
    "$0_t = Sigmoid($2) $0 = Mul($1, $0_t)",
    "$0 = MatMul($1, w)",
    "$0 = Shrink<lambd = 0.0>($1)",
    "$0 = Identity($1)",
    "$0 = Softmax<axis = -1>($1)",
    "$0_p = Pad($1, pads) $0 = Slice($0_p, i0, i4, i2)",
    "$0_h = Shape($2) $0_f = Reshape($1, flat) $0_m = Gemm($0_f, w) $0 = Reshape($0_m, $0_h)",
    R"($0_t = Transpose<perm = [1, 0, 2]>($1) $0_r = Relu($0_t)
       $0 = Transpose<perm = [1, 0, 2]>($0_r))",
    "$0 = CumSum($1, one)",
};
constexpr const char* kMixingBlocks[] = {
    "$0 = Softmax<axis = 1>($1)",
    "$0_m = ReduceMean<axes = [0]>($1) $0 = Sub($2, $0_m)",
    "$0_m = ReduceSum($1, i1) $0_t = Tanh($0_m) $0 = Add($2, $0_t)",
    "$0_h = Shape($1) $0_n = Gather($0_h, one) $0_f = Cast<to = 1>($0_n) $0 = Div($2, $0_f)",
    "$0_h = Shape($1) $0_t = Transpose<perm = [1, 0, 2]>($1) $0 = Reshape($0_t, $0_h)",
    "$0_l = Slice($1, minus1, far, i1) $0 = Add($2, $0_l)",
};
constexpr const char* kControlBlocks[] = {
    R"($0 = Loop(two, "", $1)
       <body = b (int64 $0_i, bool $0_go, $0_s) => (bool $0_go, $0_a) { $3 }>)",
    R"($0_h = Shape($2) $0_n = Gather($0_h, zero) $0 = Loop($0_n, "", $1)
       <body = b (int64 $0_i, bool $0_go, $0_s) => (bool $0_go, $0_a) { $3 }>)",
    R"($0_s = Neg($1) $0 = If(flag) <then_branch = t () => ($0_a) { $3 },
       else_branch = e () => ($0_b) { $4 }>)",
    R"($0_z = Unsqueeze($2, i0) $0_y = Concat<axis = 0>($0_z, $0_z)
       $0 = Scan($1, $0_y) <num_scan_inputs = 1,
       body = b ($0_s, $0_row) => (float[?, ?, 4] $0_c) { $3 $0_c = Sub($0_a, $0_row) }>)",
};

class GraphMaker {
 public:
  explicit GraphMaker(uint64_t seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }

  onnx::ModelProto Make() {
    onnx::ModelProto model =
        ParseModel(absl::Substitute(R"(g (float[batch, seq, 4] x, bool flag) => (y)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i4 = {4}, int64[1] minus1 = {-1},
       int64[1] far = {9999999999}, int64[2] flat = {-1, 4}, int64[6] pads = {0, 0, 1, 0, 0, 2}> { $0 })",
                                    Nodes({"x"}, "y", 2)));
    AddWeights(model, "w", {4, 4});
    return model;
  }

 private:
  std::string Nodes(std::vector<std::string> scope, const std::string& result, int depth) {
    std::string text;
    for (size_t count = 1 + Below(depth == 2 ? 7 : 3); count > 0; --count) {
      const std::string name = count == 1 ? result : absl::StrCat("v", names_++);
      const size_t kind = Below(10);
      const bool control = kind < 3 && depth > 0;
      const std::span<const char* const> blocks = control ? kControlBlocks
                                                  : kind == 9
                                                      ? std::span<const char* const>(kMixingBlocks)
                                                      : kPlainBlocks;
      std::vector<std::string> inner = scope;
      inner.push_back(name + "_s");
      const std::string first = control ? Nodes(inner, name + "_a", depth - 1) : "";
      const std::string second = control ? Nodes(inner, name + "_b", depth - 1) : "";
      const char* block = blocks[Below(blocks.size())];
      absl::StrAppend(&text, "\n",
                      absl::Substitute(absl::string_view(block), name, scope.back(),
                                       scope[Below(scope.size())], first, second));
      scope.push_back(name);
    }
    return text;
  }

  std::mt19937_64 random_;
  int names_ = 0;
};

PackOptions RandomCuts(const onnx::ModelProto& model, GraphMaker& maker) {
  Draft simplified{
      .model = model, .target = Must(FindTarget("cpu")), .analysis_options = {.cpu = &TestCpu()}};
  RunPasses(kNormalizingPasses, simplified);
  RunPasses(kSimplifyingPasses, simplified);
  PackOptions options{
      .dims = {"batch=1,4", "seq=6"}, .keep_crumbs = maker.Below(2) == 0, .check = false};
  ForEachNode(simplified.graph(), [&](const Node& node) {
    if (IsOp(node, {"Identity"})) return;
    if (maker.Below(8) == 0) options.on_cpu.push_back(simplified.OriginalNode(node.name()));
    if (maker.Below(5) == 0) options.cuts.push_back(simplified.OriginalValue(node.output(0)));
  });
  return options;
}

TEST(RandomGraphs, AnswerAsTheyDoUncut) {
  const int count = std::getenv("SEAM_RANDOM_GRAPHS") == nullptr
                        ? 60
                        : std::stoi(std::getenv("SEAM_RANDOM_GRAPHS"));
  int merging = 0;
  int device_runs = 0;
  for (int seed = 0; seed < count; ++seed) {
    GraphMaker maker(seed);
    const onnx::ModelProto model = maker.Make();
    const char* const targets[] = {"cpu", "rdk-x3", "rdk-s100", "ascend-310b"};
    const Packed packed = Must(PackFor(targets[seed % 4], model, RandomCuts(model, maker)));
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", Outline(packed.plan)));
    std::vector<Request> requests;
    for (const Shape& shape :
         {Shape{1, 6, 4}, Shape{2, 3, 4}, Shape{1, 1, 4}, Shape{3, 6, 4}, Shape{1, 3, 4}}) {
      requests.push_back(
          {.inputs = {{"x", Noise(shape, requests.size())}, {"flag", Bool(maker.Below(4) == 0)}}});
    }
    OnCpu on_cpu(packed.bundle);
    const auto together = on_cpu.Together(requests);
    TestBoard board;
    const auto on_device = Must(Model::Load(board.Convert(packed.bundle), board.processors()));
    const auto uncut = Must(LoadOnCpu(TestCpu(), model));
    for (size_t i = 0; i < requests.size(); ++i) {
      const NamedValues expected = Must(RunByName(*uncut, requests[i].inputs));
      ASSERT_TRUE(SameValues(Must(together[i]).outputs, expected)) << "request " << i;
      ASSERT_TRUE(SameValues(Must(on_device->SubmitAndWait(requests[i])).outputs, expected))
          << "request " << i;
    }
    merging += on_cpu.model->statistics().batches < requests.size() ? 1 : 0;
    device_runs += board.device.runs;
  }
  EXPECT_GT(merging, count / 4);
  EXPECT_GT(device_runs, count);
}

}  // namespace
}  // namespace seam
