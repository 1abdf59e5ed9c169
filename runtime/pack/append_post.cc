#include "runtime/pack/append_post.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "proto/manifest.pb.h"
#include "proto/report.pb.h"
#include "runtime/base/status.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/image_inputs.h"
#include "runtime/bundle/interface.h"
#include "runtime/bundle/value_spec.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/target/target.h"
#include "runtime/io/onnx_tensor.h"
#include "runtime/kernels/convert.h"

namespace seam {

namespace {

constexpr char kPostPrefix[] = "post_";

using Defaults = std::map<std::string, std::vector<double>>;

// An input that has an initializer may be overridden in ONNX. Here that holds for single numbers.
absl::StatusOr<Defaults> TakeDefaults(onnx::ModelProto& tail) {
  constexpr int kFirstVersionWithDefaults = 4;  // Before it, every weight had to be an input.
  Defaults defaults = {{kPictureScale, {1, 1}}, {kPictureOffset, {0, 0}}};
  if (tail.ir_version() < kFirstVersionWithDefaults) return defaults;
  Graph& graph = *tail.mutable_graph();
  for (const onnx::TensorProto& constant : graph.initializer()) {
    const bool is_single = std::ranges::count(constant.dims(), 1) == constant.dims_size();
    if (!is_single || constant.data_type() == onnx::TensorProto::STRING ||
        std::ranges::count(graph.input(), constant.name(), &onnx::ValueInfoProto::name) == 0)
      continue;
    SEAM_ASSIGN_OR_RETURN(const Tensor value, TensorFromProto(constant));
    defaults[constant.name()] = ToNumbers(value);
  }
  EraseIf(*graph.mutable_initializer(),
          [&](const auto& constant) { return defaults.contains(constant.name()); });
  return defaults;
}

absl::Status ConnectPost(const Interface& head, const Interface& tail,
                         manifest::Manifest& manifest) {
  std::deque<ValueSpec> unnamed;
  std::ranges::copy_if(head.outputs, std::back_inserter(unnamed), [&](const ValueSpec& output) {
    return tail.FindInput(output.name) == nullptr && !head.IsStateOutput(output.name);
  });
  std::vector<ValueSpec> named = head.outputs;
  named.insert(named.end(), head.inputs.begin(), head.inputs.end());
  for (const ValueSpec& input : tail.inputs) {
    const auto found = std::ranges::find(named, input.name, &ValueSpec::name);
    if (found == named.end() && input.default_value) {
      manifest.add_post_inputs();
      continue;
    }
    if (found == named.end() && unnamed.empty())
      return InvalidArgument("nothing feeds its input '", input.name, "'; the model gives ",
                             QuotedNames(head.outputs));
    const ValueSpec source = found != named.end() ? *found : unnamed.front();
    if (found == named.end()) unnamed.pop_front();
    const bool fits =
        input.any_rank || source.any_rank ||
        std::ranges::equal(input.StaticShape(), source.StaticShape(),
                           [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; });
    if (!fits || input.dtype != source.dtype)
      return InvalidArgument("its input '", input.name, "' is ", input.ToString(), ", but '",
                             source.name, "' is ", source.ToString());
    manifest.add_post_inputs(source.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AppendPost(onnx::ModelProto tail, Device& cpu, Packed& packed) {
  const Target target{.name = "cpu", .device = "cpu"};
  SEAM_ASSIGN_OR_RETURN(const Defaults defaults, TakeDefaults(tail));
  SEAM_ASSIGN_OR_RETURN(
      Packed post, Pack(std::move(tail), {.target = &target, .omitted = {.outlining = true}}, cpu));
  manifest::Manifest& manifest = post.bundle.manifest();
  for (manifest::ValueInfo& input : *manifest.mutable_inputs()) {
    const auto value = defaults.find(input.name());
    if (value != defaults.end())
      input.mutable_default_value()->Add(value->second.begin(), value->second.end());
  }
  SEAM_ASSIGN_OR_RETURN(const Interface before, Interface::Parse(packed.bundle.manifest()));
  SEAM_ASSIGN_OR_RETURN(const Interface after, Interface::Parse(manifest));
  SEAM_RETURN_IF_ERROR(ConnectPost(before, after, packed.bundle.manifest()));

  std::vector<std::string*> files;
  for (manifest::Constant& constant : *manifest.mutable_constants())
    files.push_back(constant.mutable_file());
  ForEachStep(manifest, [&](manifest::Step& step) {
    step.set_name(kPostPrefix + step.name());
    if (step.has_cpu()) files.push_back(step.mutable_cpu()->mutable_onnx());
  });
  for (std::string* file : files) {
    if (file->empty()) continue;
    SEAM_ASSIGN_OR_RETURN(const auto bytes, post.bundle.Read(*file));
    packed.bundle.AddFile(file->insert(0, kPostPrefix), *bytes);
  }
  manifest.clear_hidden();
  manifest.clear_sequences();
  *packed.bundle.manifest().mutable_post() = manifest;
  for (report::Plan::Step& step : *post.plan.mutable_steps()) {
    step.set_name(kPostPrefix + step.name());
    *packed.plan.add_steps() = std::move(step);
  }
  return absl::OkStatus();
}

}  // namespace seam
