#include "service/grpc/server/infer.h"

#include "runtime/base/await.h"
#include "service/grpc/client/client.h"
#include "service/grpc/wire.h"
#include "tests/support/models.h"

namespace seam {
namespace {

class InferTest : public testing::Test {
 protected:
  void SetUp() override {
    const Path file = folder.path() / "m.onnx";
    Must(WriteFile(
        file,
        ParseModel("g (float[n, 3] x) => (y, z) { y = Neg(x) z = Abs(x) }").SerializeAsString()));
    repository = Must(Repository::Open(*engine, {&file, 1}));
  }

  inference::InferParameter& Parameter(const std::string& key) {
    return (*request.mutable_parameters())[key];
  }

  absl::StatusOr<NamedValues> Call() {
    const Backend backend{*engine, *repository, sequences, access, memory, {1, "streams"}};
    inference::ModelInferRequest message = request;
    const InferAnswer answer =
        Await<InferAnswer>([&](auto done) { Infer(backend, caller, message, std::move(done)); });
    SEAM_RETURN_IF_ERROR(answer.status);
    grpc::Slice bytes;
    SEAM_RETURN_IF_ERROR(FromGrpc(answer.Encode().bytes().DumpToSingleSlice(&bytes)));
    inference::ModelInferResponse response;
    EXPECT_TRUE(response.ParseFromArray(bytes.begin(), static_cast<int>(bytes.size())));
    return OutputsOf(response);
  }

  TemporaryFolder folder = Must(MakeScratchFolder());
  std::unique_ptr<Engine> engine = Must(Engine::Create({.threads = 1}));
  std::unique_ptr<Repository> repository;
  const MemoryPlan memory{1 << 20};
  const Access access = Must(Access::Create("127.0.0.1:0", "", {}, false));
  SequenceTable sequences{{}, Clock::Steady()};
  const Exchange exchange;
  Caller caller{exchange};
  inference::ModelInferRequest request = InferRequestOf("m", {{"x", Floats({1, 3}, {1, -2, 3})}});
};

TEST_F(InferTest, GivesAllOutputsOrThoseAskedFor) {
  EXPECT_EQ(Must(Call()).size(), 2);
  request.add_outputs()->set_name("z");
  EXPECT_TRUE(SameValues(Must(Call()), {{"z", Floats({1, 3}, {1, 2, 3})}}));
  request.add_outputs()->set_name("w");
  EXPECT_THAT(Call(), IsRefused("unknown output 'w'; the model gives 'y', 'z'"));
}

TEST(AdoptRaw, KeepsALargeStringAndCountsIt) {
  const auto budget = std::make_shared<MemoryBudget>(1 << 20);
  WireShape shape;
  shape.Add(100'000);
  std::string bytes(400'000, '\0');
  const void* const address = bytes.data();
  {
    const Tensor tensor = Must(AdoptRaw("FP32", shape, std::move(bytes), budget));
    EXPECT_EQ(tensor.data(), address);
    EXPECT_EQ(budget->used(), 400'000);
  }
  EXPECT_EQ(budget->used(), 0);
  EXPECT_THAT(AdoptRaw("FP32", shape, std::string(400'001, '\0'), budget),
              IsRefused("takes 400000 bytes"));
}

TEST_F(InferTest, RefusesASequenceForAModelWithoutState) {
  Parameter("sequence_id").set_int64_param(0);
  Parameter("sequence_start").set_bool_param(false);
  Must(Call());
  Parameter("sequence_id").set_string_param("a");
  EXPECT_THAT(Call(), IsRefused("the model has no state"));
  request.clear_parameters();
  Parameter("sequence_end").set_bool_param(true);
  EXPECT_THAT(Call(), IsRefused("need a sequence_id"));
}

TEST_F(InferTest, RefusesParametersThatItWouldOtherwiseIgnore) {
  Parameter("seam_anything").set_bool_param(true);
  EXPECT_THAT(Call(), IsRefused("'seam_anything' is not known"));
  request.clear_parameters();
  Parameter("priority").set_int64_param(-1);
  EXPECT_THAT(Call(), IsRefused("not negative"));
}

TEST_F(InferTest, DoesNotRunForACallerWhoHasGone) {
  caller.Cancel();
  EXPECT_THAT(Call(), FailsWith(absl::StatusCode::kCancelled, "cancelled"));
  EXPECT_EQ(Must(repository->Find("m"))->model->batch_statistics().count, 0);
}

TEST_F(InferTest, RefusesWhatTheBudgetHasNoRoomForAndKeepsNothing) {
  Reservation others(memory.requests);
  Must(others.Grow(memory.requests->limit()));
  EXPECT_EQ(Call().status().code(), absl::StatusCode::kResourceExhausted);
  others.Release();
  EXPECT_EQ(memory.work->used(), 0);
  Must(Call());
}

TEST_F(InferTest, CountsAMessageAsItIsInMemoryAndNotAsItCame) {
  // Each of these is two bytes on the wire.
  for (int i = 0; i < 50'000; ++i) request.add_outputs();
  grpc::ByteBuffer bytes = OutgoingMessage(request).bytes();
  ASSERT_LT(bytes.Length(), memory.max_message);
  const auto use = [](const inference::ModelInferRequest&) { return absl::OkStatus(); };
  EXPECT_EQ(ParseMessage<inference::ModelInferRequest>(bytes, memory, use).code(),
            absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(memory.work->used(), 0);
}

TEST(Wire, CarriesWholeTensorsAndChecksTheirSize) {
  const NamedValues values = {{"a", Iota({2, 3})}, {"b", Int64s({}, {7})}};
  WholeTensors tensors = EncodeWhole(values);
  EXPECT_TRUE(SameValues(Must(DecodeWhole(tensors)), values));
  tensors[0].add_shape(2);
  EXPECT_THAT(DecodeWhole(tensors), IsRefused("'a': "));
}

}  // namespace
}  // namespace seam
