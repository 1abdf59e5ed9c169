#include "runtime/pack/convert/nv12_input.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/base/check.h"
#include "runtime/base/status.h"
#include "runtime/io/image_tensor.h"

namespace seam {

const checked::Step* OnlyReaderOfImage(const CheckedManifest& manifest, SlotId image) {
  const checked::Body& body = manifest.programs().front().body;
  const auto reader = std::ranges::find_if(body.steps, [&](const checked::Step& step) {
    const auto* device = std::get_if<checked::DeviceStep>(&step.kind);
    return device != nullptr && !device->operands.inputs.empty() &&
           device->operands.inputs.front() == image;
  });
  if (reader == body.steps.end() || manifest.slots()[image].shape.size() != 4 ||
      manifest.IsProgramOutput(image))
    return nullptr;
  for (SlotId slot = 0; slot < manifest.slots().size(); ++slot) {
    const Provenance& provenance = manifest.ProvenanceOf(slot);
    if (provenance.step != reader->name && std::ranges::count(provenance.reads, image) > 0)
      return nullptr;
  }
  return &*reader;
}

absl::StatusOr<std::string> FindNv12Input(const CheckedManifest& manifest,
                                          const Converter& converter) {
  const Slots& inputs = manifest.programs().front().body.inputs;
  const auto slot = std::ranges::find_if(
      inputs, [&](SlotId input) { return manifest.slots()[input].image.has_value(); });
  if (slot == inputs.end()) return absl::NotFoundError("no input takes images");
  const ValueSpec& input = manifest.slots()[*slot];
  manifest::Image image = Present(input.image);
  image.set_via_nv12(true);
  const Shape shape = input.StaticShape();
  if (!CheckImage(image).ok() || input.dtype != DType::kFloat32 || shape.size() != 4 ||
      shape[2] < 0 || shape[3] < 0)
    return absl::UnimplementedError("that needs float32 planes of RGB or BGR, of one even size");
  const checked::Step* reader = OnlyReaderOfImage(manifest, *slot);
  if (reader == nullptr || std::get<checked::DeviceStep>(reader->kind).operands.inputs.size() > 1)
    return absl::UnimplementedError(
        "that needs one device step that reads the image and nothing else");
  const Buckets& buckets = manifest.interface().buckets;
  const std::string row_axis = input.shape.front().value_or(0).AsAxis().value_or("");
  const int64_t rows = buckets.contains(row_axis) ? buckets.at(row_axis).back() : shape.front();
  if (!converter.TakesNv12(image, rows))
    return absl::UnimplementedError(
        "the converter takes none of this size, normalisation and batch");
  return input.name;
}

absl::StatusOr<Evaluation> EvaluateNv12(const std::string& input, TestSet& tests) {
  Model& model = tests.float_model();
  const ValueSpec& spec = *std::ranges::find(model.interface().inputs, input, &ValueSpec::name);
  return tests.Evaluate([&](NamedValues inputs) -> absl::StatusOr<NamedValues> {
    Value& image = std::ranges::find(inputs, input, &NamedValue::name)->value;
    image = ThroughNv12(std::get<Tensor>(image), Present(spec.image));
    SEAM_ASSIGN_OR_RETURN(Response response, model.SubmitAndWait({.inputs = std::move(inputs)}));
    return std::move(response.outputs);
  });
}

void DeclareNv12(manifest::ValueInfo& input) {
  input.mutable_image()->set_via_nv12(true);
  input.set_type("uint8");
  input.clear_device_peak();
  input.mutable_shape()->DeleteSubrange(1, input.shape_size() - 1);
  for (const int64_t size : ShapeOfImage(input.image(), DType::kUint8))
    input.add_shape(absl::StrCat(size));
}

}  // namespace seam
