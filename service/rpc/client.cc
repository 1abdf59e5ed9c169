#include "service/rpc/client.h"

#include <chrono>
#include <utility>

#include "grpcpp/create_channel.h"
#include "service/rpc/wire.h"

namespace seam {

Client::Client(const std::string& address) : address_(address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  const auto channel =
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  inference_ = inference::GRPCInferenceService::NewStub(channel);
  seam_ = v1::Seam::NewStub(channel);
}

absl::Status Client::Check(const grpc::Status& status) const {
  return Annotate(FromGrpc(status),
                  status.error_code() == grpc::UNAVAILABLE ? "no daemon answers at " : "",
                  address_);
}

absl::StatusOr<v1::DescribeResponse> Client::Describe(const std::string& model) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(30));
  v1::DescribeRequest request;
  request.set_model_name(model);
  v1::DescribeResponse response;
  RETURN_IF_ERROR(Check(seam_->Describe(&context, request, &response)));
  if (!model.empty() && response.models_size() != 1)
    return absl::InternalError(absl::StrCat(address_, " did not describe '", model, "'"));
  return response;
}

absl::StatusOr<inference::ModelInferResponse> Client::Infer(const std::string& model,
                                                            const NamedValues& inputs) const {
  inference::ModelInferRequest request;
  request.set_model_name(model);
  for (const auto& [name, value] : inputs) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor == nullptr)
      continue;  // A served model has no sequences, and an empty optional is left out.
    EncodeHeader(name, *tensor, *request.add_inputs());
    request.add_raw_input_contents(EncodeRaw(*tensor));
  }
  grpc::ClientContext context;
  inference::ModelInferResponse response;
  RETURN_IF_ERROR(Check(inference_->ModelInfer(&context, request, &response)));
  return response;
}

absl::StatusOr<report::Case> Client::Verify(const std::string& model, const Case& to_verify) const {
  constexpr size_t kChunk = 1 << 20;
  grpc::ClientContext context;
  report::Case report;
  const auto writer = seam_->Verify(&context, &report);
  v1::VerifyRequest message;
  message.set_model_name(model);
  bool open = writer->Write(message);  // If it closes early, Finish says why.
  for (const NamedValues* values : {&to_verify.inputs, &to_verify.references}) {
    for (const auto& [name, value] : *values) {
      const auto* tensor = std::get_if<Tensor>(&value);
      if (tensor == nullptr) continue;
      message.Clear();
      EncodeHeader(name, *tensor, *message.mutable_tensor());
      message.mutable_tensor()->set_reference(values == &to_verify.references);
      const std::string bytes = EncodeRaw(*tensor);
      for (size_t sent = 0; open && (sent == 0 || sent < bytes.size()); sent += kChunk) {
        message.set_data(bytes.substr(sent, kChunk));
        open = writer->Write(message);
        message.Clear();
      }
    }
  }
  writer->WritesDone();
  RETURN_IF_ERROR(Check(writer->Finish()));
  return report;
}

absl::StatusOr<NamedValues> OutputsOf(const inference::ModelInferResponse& response) {
  if (response.raw_output_contents_size() != response.outputs_size())
    return absl::InternalError("the reply lacks an output's data");
  NamedValues outputs;
  for (int i = 0; i < response.outputs_size(); ++i) {
    const auto& output = response.outputs(i);
    ASSIGN_OR_RETURN(Tensor tensor,
                     DecodeRaw(output.datatype(), output.shape(), response.raw_output_contents(i)));
    outputs.push_back({output.name(), std::move(tensor)});
  }
  return outputs;
}

}  // namespace seam
