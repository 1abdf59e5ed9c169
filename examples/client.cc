// Sends one row of two floats to the input "x", and prints the first output.
//
//   client HOST:PORT MODEL
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "grpcpp/grpcpp.h"
#include "proto/inference.grpc.pb.h"
#include "proto/inference.pb.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const float row[] = {1, 2};
  inference::ModelInferRequest request;
  request.set_model_name(argv[2]);
  auto& input = *request.add_inputs();
  input.set_name("x");
  input.set_datatype("FP32");
  input.add_shape(1);
  input.add_shape(2);
  request.add_raw_input_contents(row, sizeof(row));

  const auto stub = inference::GRPCInferenceService::NewStub(
      grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  inference::ModelInferResponse response;
  if (const grpc::Status status = stub->ModelInfer(&context, request, &response); !status.ok()) {
    std::cerr << status.error_message() << '\n';
    return 2;
  }
  const std::string& bytes = response.raw_output_contents(0);
  std::vector<float> output(bytes.size() / sizeof(float));
  std::memcpy(output.data(), bytes.data(), bytes.size());
  for (const float value : output) std::cout << value << '\n';
}
