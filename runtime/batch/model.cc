#include "runtime/batch/model.h"

#include <algorithm>
#include <utility>

#include "absl/synchronization/notification.h"
#include "runtime/kernels/copy.h"

namespace seam {

struct Model::Parts {
  Request request;
  Reply reply;
  int64_t rows = 0;
  int64_t next_row = 0;
  std::vector<Response> responses;
};

absl::StatusOr<std::unique_ptr<Model>> Model::Load(Bundle bundle, const Processors& processors) {
  manifest::Manifest manifest = bundle.manifest();
  ASSIGN_OR_RETURN(BatchRules rules, BatchRules::Parse(manifest));
  ASSIGN_OR_RETURN(auto program, Program::Load(std::move(bundle), processors));
  return std::unique_ptr<Model>(
      new Model(std::move(manifest), std::move(rules), std::move(program), processors));
}

Model::Model(manifest::Manifest manifest, BatchRules rules, std::unique_ptr<Program> program,
             const Processors& processors)
    : manifest_(std::move(manifest)),
      rules_(std::move(rules)),
      device_(processors.device_info()),
      program_(std::move(program)),
      batcher_(rules_, *program_, processors) {}

void Model::Submit(Request request, Reply reply) {
  absl::StatusOr<BatchRules::Fit> fit = rules_.Admit(request.inputs);
  if (!fit.ok()) {
    batcher_.CountRefusal();
    std::move(reply)(fit.status());
  } else if (rules_.MustSplit(fit->rows)) {
    SubmitNextPart(std::make_unique<Parts>(std::move(request), std::move(reply), fit->rows));
  } else {
    Member member{std::exchange(request.inputs, {}), *std::move(fit)};
    batcher_.Submit(std::move(request), std::move(member), std::move(reply));
  }
}

absl::StatusOr<Response> Model::SubmitAndWait(Request request) {
  absl::StatusOr<Response> result;
  absl::Notification done;
  Submit(std::move(request), [&](absl::StatusOr<Response> response) {
    result = std::move(response);
    done.Notify();
  });
  done.WaitForNotification();
  return result;
}

void Model::SubmitNextPart(std::unique_ptr<Parts> parts) {
  const int64_t rows = std::min(rules_.max_rows(), parts->rows - parts->next_row);
  Request part = parts->request;
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    if (const std::optional<int> axis = rules_.RowPosition(interface().inputs[i])) {
      Value& value = part.inputs[i].value;
      value = MakeDense(std::get<Tensor>(value).Narrow(*axis, parts->next_row, rows));
    }
  }
  parts->next_row += rows;
  Submit(std::move(part),
         [this, parts = std::move(parts)](absl::StatusOr<Response> response) mutable {
           if (!response.ok()) {
             std::move(parts->reply)(response.status());
             return;
           }
           parts->responses.push_back(*std::move(response));
           if (parts->next_row < parts->rows) {
             SubmitNextPart(std::move(parts));
           } else {
             std::move(parts->reply)(JoinParts(parts->responses));
           }
         });
}

absl::StatusOr<Response> Model::JoinParts(const std::vector<Response>& parts) const {
  Response whole = parts.front();
  for (size_t i = 1; i < parts.size(); ++i) whole.usage += parts[i].usage;
  for (NamedValues Response::* list : {&Response::outputs, &Response::watched}) {
    for (auto& [name, value] : whole.*list) {
      const auto& specs = list == &Response::outputs ? interface().outputs : slots();
      const auto spec = std::ranges::find_if(specs, [&](const ValueSpec& candidate) {
        return name == candidate.original_name || name.starts_with(candidate.original_name + "@");
      });
      const std::optional<int> axis = rules_.RowPosition(*spec);
      if (!axis) continue;
      std::vector<Tensor> pieces;
      for (const Response& part : parts) {
        const Tensor* piece = std::get_if<Tensor>(FindValue(part.*list, name));
        AxisSizes no_rows = {{rules_.row_axis(), 0}};
        if (piece == nullptr || piece->shape().size() != spec->shape.size() ||
            spec->ShapeAt(no_rows, piece->shape()) !=
                spec->ShapeAt(no_rows, std::get<Tensor>(value).shape())) {
          return InvalidArgument("'", name,
                                 "' differs in shape between the parts of a split request");
        }
        pieces.push_back(*piece);
      }
      value = Concatenate(pieces, *axis);
    }
  }
  return whole;
}

}  // namespace seam
