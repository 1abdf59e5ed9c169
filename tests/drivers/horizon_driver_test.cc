// The Horizon driver under the executor, on every generation of the stand-in runtime.
#include <cstdlib>
#include <map>
#include <thread>

#include "drivers/horizon/common/horizon_bin.pb.h"
#include "drivers/horizon/runtime/bpu.h"
#include "runtime/pack/wrap.h"
#include "tests/drivers/horizon_support.h"

namespace seam {
namespace {

class HorizonDriver : public HorizonTest {
 protected:
  // Whatever a test did, it broke no rule and leaked nothing.
  void TearDown() override {
    model.reset();
    queue.reset();
    device.reset();
    EXPECT_EQ(Control("violation"), "");
    EXPECT_EQ(Control("handles"), "0");
  }

  void Serve(const Bundle& bundle) {
    model = Must(Model::Load(bundle, {&TestCpu(), &cpu_thread, queue.get()}));
  }
  void ServeBare(const std::string& description) {
    Serve(Must(WrapInPlace({WriteModels(description)}, *device)));
  }

  absl::Status ServeWrapped(const std::vector<Path>& paths, const WrapOptions& options) {
    SEAM_ASSIGN_OR_RETURN(const Packed packed, Wrap(paths, options, "rdk-x5", *device));
    SEAM_RETURN_IF_ERROR(packed.bundle.Write(folder.path() / "wrapped.seam"));
    Serve(Must(Bundle::Open(folder.path() / "wrapped.seam")));
    return absl::OkStatus();
  }

  // Gives back twelve bytes, which it takes as a tensor of this type.
  static std::string Echo(const std::string& type) {
    return Describe("m", "g (uint8[1, 3, 4] image) => (uint8[1, 3, 4] y) { y = Identity(image) }",
                    {"image " + type + " 3 1 3 4 1 3 4 none 0 0 0"},
                    {"y u8 3 1 3 4 1 3 4 none 0 0 0"});
  }

  absl::StatusOr<Response> Try(NamedValues inputs) const {
    return model->SubmitAndWait({.inputs = std::move(inputs)});
  }
  std::string Answer(NamedValues inputs) const {
    return Text(Must(Try(std::move(inputs))).outputs[0].value);
  }

  std::unique_ptr<Device> device = Must(OpenBpuThrough(library_path));
  WorkQueue cpu_thread{1};
  std::unique_ptr<DeviceQueue> queue = std::make_unique<DeviceQueue>(*device);
  std::unique_ptr<Model> model;
};

TEST_P(HorizonDriver, KnowsItsChipAndDoesNotPassForABoard) {
  EXPECT_THAT(GetParam(), testing::StartsWith(device->info().target));
  const std::map<std::string, int> several = {{"rdk-x3", 2}, {"rdk-s600", 4}};
  EXPECT_EQ(device->info().calls_in_flight,
            2 * (several.contains(GetParam()) ? several.at(GetParam()) : 1));
  EXPECT_THAT(device->info().description, testing::HasSubstr("stand-in"));
}

TEST_P(HorizonDriver, RefusesAVersionOfUnknownLayout) {
  for (const char* version :
       {IsUcp() ? "version 3.0.17" : "version 1.14.1", "version 4.0.0", "version unknown"}) {
    Control(version);
    EXPECT_THAT(OpenBpuThrough(library_path),
                FailsWith(absl::StatusCode::kFailedPrecondition, "does not know"));
  }
  Control("version");
}

TEST_P(HorizonDriver, FindsTheLibraryUnderLibdnn) {
  if (IsUcp()) GTEST_SKIP() << "UCP names its chip";
  EXPECT_THAT(library.FileDefining("hbrtSetLogLevel"),
              testing::HasSubstr(GetParam() == "rdk-x3" ? "libhbrt_bernoulli" : "libhbrt_bayes"));
  EXPECT_EQ(library.FileDefining("hbrtNoSuchFunction"), "");
}

TEST_P(HorizonDriver, TakesTheOwnersWordForItsChip) {
  const std::string other = IsUcp() ? "rdk-s100p" : "rdk-x5";
  setenv("SEAM_HORIZON_TARGET", other.c_str(), 1);
  EXPECT_EQ(Must(OpenBpuThrough(library_path))->info().target, other);
  setenv("SEAM_HORIZON_TARGET", "rdk-x9", 1);
  EXPECT_THAT(OpenBpuThrough(library_path), IsRefused("SEAM_HORIZON_TARGET"));
  unsetenv("SEAM_HORIZON_TARGET");
}

TEST_P(HorizonDriver, LearnsTheLayoutOfAUcpBetweenTheKnownOnes) {
  if (!IsUcp()) GTEST_SKIP() << "libdnn has one layout";
  Control("version 3.6.1");
  absl::StatusOr<std::unique_ptr<Device>> between = OpenBpuThrough(library_path);
  Control("version");
  queue.reset();
  device = Must(std::move(between));
  queue = std::make_unique<DeviceQueue>(*device);
  // Where the longer layout has the rank, the shorter has the number of scales.
  ServeBare(Describe("m", "g (int8[1, 2] x) => (int8[1, 2] y) { y = Identity(x) }",
                     {"x s8 2 1 2 1 16 scale 0 1 0.5 0"}, {"y s8 2 1 2 1 16 scale 1 2 1 2 0"}));
  EXPECT_EQ(Answer({{"x", Floats({1, 2}, {1, 2})}}), "float32[1,2] 2 8");
}

TEST_P(HorizonDriver, NamesTheCoresOfAModelThatIsCompiledForSeveral) {
  if (GetParam() != "rdk-s600") GTEST_SKIP() << "only an S600 needs a mask";
  ServeBare("cores 2\n" + Negation("m", 1));
  EXPECT_EQ(Answer({{"x", Floats({1, 3}, {1, 2, 3})}}), "float32[1,3] -1 -2 -3");
}

TEST_P(HorizonDriver, HidesAlignmentOnEveryAxis) {
  ServeBare(Describe("m", "g (float[2, 2, 3] x) => (float[2, 2, 3] y) { y = Neg(x) }",
                     {"x f32 3 2 2 3 2 4 8 none 0 0 0"}, {"y f32 3 2 2 3 3 3 4 none 0 0 0"}));
  for (const uint64_t seed : {1, 2}) {
    const Tensor x = Noise({2, 2, 3}, seed);
    EXPECT_EQ(Answer({{"x", std::get<Tensor>(Must(Try({{"x", x}})).outputs[0].value)}}), Text(x));
  }
}

TEST_P(HorizonDriver, QuantizesPerTensorAndDequantizesPerChannel) {
  ServeBare(Describe("m", "g (int8[1, 2, 2] x) => (int32[1, 2, 2] y) { y = Cast<to = 6>(x) }",
                     {"x s8 3 1 2 2 1 2 16 scale 2 1 0.5 1 3"},
                     {"y s32 3 1 2 2 1 2 4 scale 1 2 1 10 2 3 0"}));
  EXPECT_EQ(Answer({{"x", Floats({1, 2, 2}, {1, -1000, 2, 1000})}}),
            "float32[1,2,2] 2 -131 70 1270");
}

TEST_P(HorizonDriver, ReadsShifts) {
  if (IsUcp()) GTEST_SKIP() << "UCP has no shifts";
  ServeBare(Describe("m", "g (int8[2] x) => (int8[2] y) { y = Identity(x) }",
                     {"x s8 1 2 16 shift 0 1 3 0"}, {"y s8 1 2 16 shift 0 2 0 1 0"}));
  EXPECT_EQ(Answer({{"x", Floats({2}, {1, 1})}}), "float32[2] 8 4");
}

TEST_P(HorizonDriver, TakesAnNv12ImageAsOneTensor) {
  const Tensor image = Iota({1, 3, 4}, DType::kUint8);
  for (const char* type : {"nv12", "nv12/nhwc"}) {
    ServeBare(Echo(type));
    EXPECT_EQ(Answer({{"image", image}}), Text(image)) << type;
  }
}

TEST_P(HorizonDriver, AlignsTheRowsOfAGreyImage) {
  const Tensor image = Iota({1, 3, 4}, DType::kUint8);
  for (const std::string type : {"gray", "gray/nhwc"}) {
    ServeBare(Echo(type));
    const Shape shape = type == "gray" && !IsUcp() ? Shape{1, 1, 3, 4} : Shape{1, 3, 4, 1};
    const std::string& name = model->interface().inputs[0].name;
    EXPECT_EQ(Answer({{name, Iota(shape, DType::kUint8)}}), Text(image)) << type;
  }
}

TEST_P(HorizonDriver, RefusesAnInputFromTheResizerInWords) {
  EXPECT_THAT(device->Load({.converted = WriteModels(Echo("nv12/resizer"))}), IsRefused("resizer"));
}

TEST_P(HorizonDriver, RefusesTheBpusOwnLayouts) {
  if (IsUcp()) GTEST_SKIP() << "UCP has no layouts";
  EXPECT_THAT(device->Load({.converted = WriteModels(Echo("u8/native"))}), IsRefused("layout"));
}

TEST_P(HorizonDriver, BindsByNameAndClearsTheGapsBetweenSegments) {
  const std::string shape = " f32 1 3 4 none 0 0 0";
  Bundle bundle(folder.path());
  WriteModels(Describe("m", "g (float[3] a, float[3] b) => (float[3] c) { c = Sub(a, b) }",
                       {"b" + shape, "a" + shape}, {"c" + shape}));
  WriteModels(Describe("m", "g (float[3] c) => (float[3] d) { d = Add(c, c) }", {"c" + shape},
                       {"d" + shape}));
  bundle.manifest() = Must(Bundle::ParseManifest(R"(format_version: 1
    inputs [{ name: "a" type: "float32" shape: "3" }, { name: "b" type: "float32" shape: "3" }]
    outputs { name: "d" type: "float32" shape: "3" }
    steps { device { inputs [{ name: "a" }, { name: "b" }] outputs { name: "c" type: "float32" shape: "3" } variants { file: "0.bin" } } }
    steps { device { inputs { name: "c" } outputs { name: "d" type: "float32" shape: "3" } variants { file: "1.bin" } } })"));
  Serve(bundle);
  EXPECT_EQ(Answer({{"a", Floats({3}, {5, 5, 5})}, {"b", Iota({3})}}), "float32[3] 10 8 6");
}

TEST_P(HorizonDriver, APackedFilesModelsBecomeBucketsAndServeConcurrentCallers) {
  const std::string packed = WriteModels(Negation("one", 1) + Negation("four", 4));
  EXPECT_THAT(ServeWrapped({packed}, {}), IsRefused("one, four; name one"));
  EXPECT_THAT(ServeWrapped({packed + ":one", packed + ":four"}, {}),
              IsRefused("'x' has shape [4,3]"));
  Must(ServeWrapped({packed + ":one", packed + ":four"}, {.row_position = 0}));
  std::vector<std::jthread> callers;
  for (int64_t rows = 1; rows <= 6; ++rows) {
    callers.emplace_back([&, rows] {
      for (int round = 0; round < 20; ++round) {
        const Tensor x = Noise({rows, 3}, round);
        EXPECT_EQ(Answer({{"x", std::get<Tensor>(Must(Try({{"x", x}})).outputs[0].value)}}),
                  Text(x));
      }
    });
  }
}

TEST_P(HorizonDriver, PadsAndCropsAsDeclared) {
  const Path file = WriteModels(Describe(
      "m", "g (float[1, 1, 6] x) => (y) { y = MaxPool<kernel_shape = [2], strides = [2]>(x) }",
      {"x f32 3 1 1 6 1 1 8 none 0 0 0"}, {"y f32 3 1 1 3 1 1 4 none 0 0 0"}));
  EXPECT_THAT(ServeWrapped({file}, {.padded_axes = {{"n", {{{"x", 2}}, {{"y", 2}}}}}}),
              IsRefused("'y' has shape [1,1,3]"));
  EXPECT_THAT(ServeWrapped({file}, {.padded_axes = {{"n", {{{"z", 2}}}}}}),
              IsRefused("the file has x [1,1,6]"));
  Must(ServeWrapped(
      {file}, {.padded_axes = {{"n", {{{"x", 2}}, {{"y", 2}, 2}}}}, .pad_values = {{"x", -99}}}));
  EXPECT_EQ(Answer({{"x", Floats({1, 1, 3}, {-3, -2, -5})}}), "float32[1,1,2] -2 -5");
}

TEST_P(HorizonDriver, GoesOnAfterFailedTasksAndAllocatesNothingMore) {
  ServeBare(Negation("m", 1));
  const std::string at_load = Control("handles");
  for (int i = 0; i < 40; ++i) {
    Control("fail");
    EXPECT_THAT(Try({{"x", Iota({1, 3})}}),
                FailsWith(absl::StatusCode::kInternal, "cannot finish the task (error -"));
  }
  EXPECT_EQ(Answer({{"x", Floats({1, 3}, {1, 2, 3})}}), "float32[1,3] -1 -2 -3");
  EXPECT_EQ(Control("handles"), at_load);
}

TEST_P(HorizonDriver, LeavesAHungTasksBuffersAloneEvenAfterTheModelIsGone) {
  ServeBare(Negation("m", 1));
  Control("hang");
  for (int i = 0; i < queue->calls_in_flight(); ++i)
    EXPECT_THAT(Try({{"x", Iota({1, 3})}}), FailsWith(absl::StatusCode::kUnavailable, "timed out"));
  ServeBare(Negation("m", 1));
  Control("resume");
  EXPECT_EQ(Answer({{"x", Floats({1, 3}, {1, 2, 3})}}), "float32[1,3] -1 -2 -3");
}

TEST_P(HorizonDriver, RefusesAModelForAnotherChip) {
  EXPECT_THAT(device->Load({.converted = WriteModels(Negation("m", 1), "bayes")}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "another chip"));
  EXPECT_EQ(Control("violation"), "a model for another march");
}

TEST_P(HorizonDriver, KeepsAnotherChipsBinFromTheRuntime) {
  if (IsUcp()) GTEST_SKIP() << "UCP loads no .bin";
  horizon::Bin bin;
  (*bin.add_notes()->mutable_entries())["MARCH"] = "bayes";
  (*bin.mutable_notes(0)->mutable_entries())["body"] = "SEAM-STANDIN bayes\n";
  const Path file = folder.path() / "other.bin";
  Must(WriteFile(file, bin.SerializeAsString()));
  EXPECT_THAT(device->Load({.converted = file}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "compiled for bayes"));
}

INSTANTIATE_TEST_SUITE_P(, HorizonDriver, EveryHorizonRuntime());

}  // namespace
}  // namespace seam
