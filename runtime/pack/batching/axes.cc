#include "runtime/pack/batching/axes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace seam {
namespace {

constexpr int64_t kMaxBucket = int64_t{1} << 30;

std::string PositionalName(absl::string_view input, size_t position) {
  return absl::StrCat(input, "[", position, "]");
}

// Exporters write these for "varies", and do not mean that two such axes are equal.
bool IsPlaceholder(const std::string& name) {
  return name.empty() || name.starts_with('?') || ListHas("-1 None", name);
}

bool IsAnonymous(const std::string& axis) {
  return axis.ends_with(']') || axis.starts_with("unk__") ||
         absl::StrContains(axis, "DynamicDimension");
}

// "16", or "16~128", which doubles from the one to the other.
absl::Status AppendBuckets(absl::string_view text, std::vector<int64_t>& buckets) {
  const std::vector<absl::string_view> ends = absl::StrSplit(text, '~');
  int64_t low = 0;
  int64_t high = 0;
  if (ends.size() > 2 || !absl::SimpleAtoi(ends.front(), &low) ||
      !absl::SimpleAtoi(ends.back(), &high) || low < 1 || high < low || high > kMaxBucket) {
    return InvalidArgument("'", text,
                           "' is not a positive size such as 16, or a range such as 16~128");
  }
  for (int64_t size = low; size < high; size *= 2) buckets.push_back(size);
  buckets.push_back(high);
  std::ranges::sort(buckets);
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
  return absl::OkStatus();
}

// atc's spelling. A name may hold colons, so the last one counts.
std::vector<std::pair<std::string, std::vector<std::string>>> SplitInputShapes(
    absl::string_view flag) {
  std::vector<std::pair<std::string, std::vector<std::string>>> shapes;
  for (const absl::string_view entry : absl::StrSplit(flag, ';', absl::SkipWhitespace())) {
    const size_t colon = std::min(entry.rfind(':'), entry.size());
    shapes.emplace_back(
        absl::StripAsciiWhitespace(entry.substr(0, colon)),
        absl::StrSplit(absl::ClippedSubstr(entry, colon + 1), ',', absl::SkipWhitespace()));
  }
  return shapes;
}

}  // namespace

absl::StatusOr<Axes> Axes::Name(Draft& draft, const PackOptions& options) {
  for (const auto& [name, sizes] : SplitInputShapes(options.input_shape)) {
    const auto input =
        std::ranges::find(*draft.graph().mutable_input(), name, &onnx::ValueInfoProto::name);
    if (input == draft.graph().input().end())
      return InvalidArgument("--input_shape: the model has no input '", name, "'");
    if (!input->type().has_tensor_type() || input->type().tensor_type().has_shape()) continue;
    onnx::TensorShapeProto& shape = *input->mutable_type()->mutable_tensor_type()->mutable_shape();
    for (size_t i = 0; i < sizes.size(); ++i) shape.add_dim();
  }
  Axes axes;
  axes.Collect(draft.graph());
  RETURN_IF_ERROR(
      Annotate(axes.ReadInputShape(options.input_shape, draft.graph()), "--input_shape"));
  for (const std::string& flag : options.dims)
    RETURN_IF_ERROR(Annotate(axes.ReadDim(flag), "--dim ", flag));
  while (axes.JoinTied(draft)) {
  }
  return axes;
}

void Axes::Collect(Graph& graph) {
  for (auto& input : *graph.mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    size_t position = 0;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      const std::string positional = PositionalName(input.name(), position++);
      if (dim.has_dim_value() && dim.dim_value() >= 0) continue;
      const std::string given = IsPlaceholder(dim.dim_param()) ? positional : dim.dim_param();
      dim.set_dim_param(
          absl::StrReplaceAll(given, {{"'", "_"}, {"?", "_"}}));  // Sizes reserve these.
      spellings_[positional] = spellings_[given] = dim.dim_param();
      if (std::ranges::count(names_, dim.dim_param()) == 0) names_.push_back(dim.dim_param());
    }
  }
}

absl::StatusOr<std::string> Axes::Find(absl::string_view spelling) const {
  const auto found = spellings_.find(absl::StripAsciiWhitespace(spelling));
  if (found != spellings_.end()) return found->second;
  return InvalidArgument("the model has no variable axis '", spelling, "'; it has ",
                         names_.empty() ? "none" : absl::StrJoin(names_, ", "));
}

absl::Status Axes::ReadDim(absl::string_view flag) {
  const size_t equals = flag.rfind('=');
  if (equals == absl::string_view::npos)
    return InvalidArgument("expected NAME=SIZES, such as seq=16,32,64");
  ASSIGN_OR_RETURN(const std::string axis, Find(flag.substr(0, equals)));
  for (const absl::string_view text : absl::StrSplit(flag.substr(equals + 1), ','))
    RETURN_IF_ERROR(AppendBuckets(text, buckets_[axis]));
  return absl::OkStatus();
}

absl::Status Axes::ReadInputShape(absl::string_view flag, const Graph& graph) {
  for (const auto& [name, sizes] : SplitInputShapes(flag)) {
    const auto& dims = std::ranges::find(graph.input(), name, &onnx::ValueInfoProto::name)
                           ->type()
                           .tensor_type()
                           .shape()
                           .dim();
    if (std::ssize(sizes) != dims.size())
      return InvalidArgument("'", name, "' has ", dims.size(), " axes, but ", sizes.size(),
                             " are given");
    for (int i = 0; i < dims.size(); ++i) {
      if (absl::StripAsciiWhitespace(sizes[i]) == "-1") continue;
      std::vector<int64_t> fixed;
      RETURN_IF_ERROR(
          AppendBuckets(sizes[i], dims[i].has_dim_param() ? buckets_[dims[i].dim_param()] : fixed));
      if (!dims[i].has_dim_param() && fixed != std::vector{dims[i].dim_value()}) {
        return InvalidArgument("the model fixes ", PositionalName(name, i), " at ",
                               dims[i].dim_value(), ", so it cannot be ", sizes[i]);
      }
    }
  }
  return absl::OkStatus();
}

bool Axes::JoinTied(Draft& draft) {
  if (names_.size() < 2 || std::ranges::none_of(names_, IsAnonymous)) return false;
  for (Tie& tie : draft.Analyze().ties) {
    const auto a = std::ranges::find(names_, tie.a);
    const auto b = std::ranges::find(names_, tie.b);
    if (a == names_.end() || b == names_.end()) continue;
    if (std::pair(IsAnonymous(tie.a), a) > std::pair(IsAnonymous(tie.b), b))
      std::swap(tie.a, tie.b);
    const bool alike =
        buckets_.contains(tie.a) && buckets_.contains(tie.b) && buckets_[tie.a] == buckets_[tie.b];
    if (!IsAnonymous(tie.b) || !(tie.strict || alike)) continue;

    if (auto moved = buckets_.extract(tie.b); !moved.empty())
      buckets_.try_emplace(tie.a, std::move(moved.mapped()));
    std::erase(names_, tie.b);
    for (auto& [spelling, axis] : spellings_) axis = axis == tie.b ? tie.a : axis;
    for (auto& input : *draft.graph().mutable_input()) {
      if (!input.type().tensor_type().has_shape()) continue;
      for (auto& dim :
           *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (dim.dim_param() == tie.b) dim.set_dim_param(tie.a);
      }
    }
    return true;
  }
  return false;
}

bool IsNamedLikeBatch(const std::string& axis) {
  return (absl::StrContainsIgnoreCase(axis, "batch") && !IsAnonymous(axis)) ||
         ListHas("B N bs", axis);
}

std::vector<int64_t> CoveringBuckets(std::vector<int64_t> sizes, size_t count) {
  std::erase(sizes, 0);
  std::ranges::sort(sizes);
  std::vector<int64_t> buckets = sizes;
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
  if (buckets.size() <= count) return buckets;
  buckets.clear();
  for (size_t i = 1; i <= count; ++i) buckets.push_back(sizes[i * sizes.size() / count - 1]);
  buckets.erase(std::ranges::unique(buckets).begin(), buckets.end());
  return buckets;
}

}  // namespace seam
