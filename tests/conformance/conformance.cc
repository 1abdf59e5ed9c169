// What every driver must do, from ONNX through the vendor's converter to the device.
//
//   seam-conformance --target TARGET --bundles FOLDER [--soc CHIP]
//
// A bundle that the folder lacks is converted first, and a test is skipped if there is no device.
// So where the converter and the device are on different machines, run it on each in turn.

#include <array>
#include <cstdlib>
#include <iostream>
#include <latch>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "drivers/registry.h"
#include "gtest/gtest.h"
#include "proto/report.pb.h"
#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/base/work_queue.h"
#include "runtime/batch/model.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/device.h"
#include "runtime/pack/convert/convert.h"
#include "runtime/pack/options.h"
#include "runtime/pack/pack.h"
#include "runtime/pack/target.h"
#include "runtime/tensor/value.h"
#include "runtime/verify/cases.h"
#include "runtime/verify/compare.h"
#include "tests/support/matchers.h"
#include "tests/support/models.h"

namespace seam {
namespace {

std::map<std::string, std::string> flags;

class Conformance : public testing::Test {
 protected:
  // Packs the model, if need be, with the requests as its samples. False without a device.
  bool Prepare(const std::vector<std::string>& dims) {
    const Path bundle =
        Path(flags["--bundles"]) / testing::UnitTest::GetInstance()->current_test_info()->name();
    if (!Bundle::IsBundle(bundle)) Convert(dims, bundle);
    absl::StatusOr<std::unique_ptr<Device>> opened = OpenDevice(target_.device, {});
    if (absl::IsUnavailable(opened.status())) return false;
    device_ = Must(std::move(opened));
    device_threads_.emplace(device_->info().cores);
    model = Must(Model::Load(Must(Bundle::Open(bundle)),
                             {&TestCpu(), &cpu_threads_, target_.is_cpu() ? nullptr : device_.get(),
                              &*device_threads_}));
    return true;
  }

  // Sends every request several times, all at once.
  void ExpectRightAnswers() {
    std::vector<absl::StatusOr<Response>> responses(4 * requests.size());
    std::latch answered(std::ssize(responses));
    for (size_t i = 0; i < responses.size(); ++i) {
      model->Submit({.inputs = requests[i % requests.size()]},
                    [&, i](absl::StatusOr<Response> response) {
                      responses[i] = std::move(response);
                      answered.count_down();
                    });
    }
    answered.wait();
    // Of an output's largest magnitude: a few roundings in each of these short models.
    const double bound = std::array{1e-4, 0.03, 0.15}[static_cast<int>(device_->info().precision)];
    for (size_t i = 0; i < responses.size(); ++i) {
      const Response response = Must(responses[i]);
      EXPECT_EQ(response.usage.device_steps > 0, !target_.is_cpu());
      EXPECT_EQ(response.usage.fallback_steps, 0);
      for (const auto& [name, expected] : RunUncut(graph, requests[i % requests.size()])) {
        const report::Tensor compared =
            Compare(name, *FindValue(response.outputs, name), expected, {.of_peak = bound});
        EXPECT_TRUE(compared.passed()) << name << " of request " << i << ": " << compared.failure();
      }
    }
  }

 private:
  void Convert(const std::vector<std::string>& dims, const Path& bundle) const {
    const TemporaryFolder samples = Must(MakeScratchFolder());
    for (size_t i = 0; i < requests.size(); ++i)
      Must(WriteCase(samples.path() / absl::StrCat(i), {requests[i]}));
    const PackOptions options{.target = &target_, .dims = dims, .samples = samples.path()};
    Must(Must(target_.is_cpu() ? Pack(graph, options, TestCpu())
                               : PackAndConvert(graph, options,
                                                {.python = std::string(absl::NullSafeStringView(
                                                     std::getenv("SEAM_CONVERTER_PYTHON"))),
                                                 .soc = flags["--soc"]},
                                                TestCpu()))
             .bundle.Write(bundle));
  }

  const Target& target_ = *Must(FindTarget(flags["--target"]));
  std::unique_ptr<Device> device_;
  WorkQueue cpu_threads_{2};
  std::optional<WorkQueue> device_threads_;

 protected:
  onnx::ModelProto graph;
  std::vector<NamedValues> requests;
  std::unique_ptr<Model> model;
};

TEST_F(Conformance, KeepsInputsAndOutputsApartAtOddSizes) {
  graph = ParseModel(R"(g (float[1, 3, 5, 7] b, float[1, 3, 5, 7] a) => (z, y) {
    z = Conv<pads = [1, 1, 1, 1]>(a, w)  c = Conv<pads = [1, 1, 1, 1]>(b, w)  y = Relu(c) })");
  AddWeights(graph, "w", {5, 3, 3, 3});
  for (const uint64_t seed : {1, 3, 5})
    requests.push_back({{"a", Noise({1, 3, 5, 7}, seed)}, {"b", Noise({1, 3, 5, 7}, seed + 1, 4)}});
  if (!Prepare({})) GTEST_SKIP() << "no device";
  ExpectRightAnswers();
}

TEST_F(Conformance, MergesAndPadsWithoutChangingAnswers) {
  graph = ParseModel("g (float[batch, 4, 2, time] x) => (y) { c = Conv(x, w) y = Relu(c) }");
  AddWeights(graph, "w", {6, 4, 1, 1});
  for (const auto& [rows, time] : {std::pair(1, 1), {1, 8}, {2, 5}, {3, 3}})
    requests.push_back({{"x", Noise({rows, 4, 2, time}, time)}});
  if (!Prepare({"batch=1,2", "time=8"})) GTEST_SKIP() << "no device";
  ExpectRightAnswers();
}

TEST_F(Conformance, CarriesStateAcrossTripsAndPastTheCpu) {
  graph = ParseModel(
      R"(g (int64 n, float[1, 4, 4, 4] x) => (y) <int64[8] pads = {0, 1, 0, 0, 0, 1, 0, 0}> {
    last = Loop(n, "", x) <body = b (int64 i, bool go, float[1, 4, 4, 4] s) => (bool go, next) {
      c = Conv(s, w)  t = Sigmoid(c)  next = Add(t, x) }>
    p = Pad<mode = "reflect">(last, pads)  y = Conv(p, v) })");
  AddWeights(graph, "w", {4, 4, 1, 1});
  AddWeights(graph, "v", {2, 6, 1, 1});
  for (const int64_t trips : {0, 1, 4})
    requests.push_back({{"n", Int64s({}, {trips})}, {"x", Noise({1, 4, 4, 4}, trips)}});
  if (!Prepare({})) GTEST_SKIP() << "no device";
  ExpectRightAnswers();
}

TEST_F(Conformance, RefusesAnIndexOutsideItsTable) {
  graph = ParseModel("g (int64[1, 2, 3] ids) => (y) { e = Gather(table, ids) y = Conv(e, w) }");
  AddWeights(graph, "table", {10, 8});
  AddWeights(graph, "w", {4, 2, 1, 1});
  requests = {{{"ids", Int64s({1, 2, 3}, {0, 9, 3, 4, 5, 1})}}};
  if (!Prepare({})) GTEST_SKIP() << "no device";
  ExpectRightAnswers();
  EXPECT_THAT(model->SubmitAndWait({.inputs = {{"ids", Int64s({1, 2, 3}, {0, 10, 3, 4, 5, 1})}}}),
              IsRefused("outside the range"));
}

}  // namespace
}  // namespace seam

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (const char* soc = std::getenv("SEAM_SOC")) seam::flags["--soc"] = soc;
  for (int i = 1; i + 1 < argc; i += 2) seam::flags[argv[i]] = argv[i + 1];
  if (seam::flags.contains("--target") && seam::flags.contains("--bundles")) return RUN_ALL_TESTS();
  std::cerr << "usage: seam-conformance --target TARGET --bundles FOLDER [--soc CHIP]\n";
  return 2;
}
