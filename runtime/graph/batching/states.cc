#include "runtime/graph/batching/states.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "runtime/base/status.h"

namespace seam {
namespace {

using ValueInfos = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

constexpr char kPastPattern[] = "past_key_values.*";
constexpr char kPresentPattern[] = "present.*";

const onnx::ValueInfoProto* FindByName(const ValueInfos& values, absl::string_view name) {
  const auto found = std::ranges::find(values, name, &onnx::ValueInfoProto::name);
  return found == values.end() ? nullptr : &*found;
}

const auto& DimsOf(const onnx::ValueInfoProto& value) {
  return value.type().tensor_type().shape().dim();
}

std::string ListNames(const ValueInfos& values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const onnx::ValueInfoProto& value) {
    absl::StrAppend(out, "'", value.name(), "'");
  });
}

// What the pattern's '*' stands for in the name.
std::optional<std::string> MatchPattern(absl::string_view pattern, absl::string_view name) {
  const size_t star = pattern.find('*');
  if (star == absl::string_view::npos) return pattern == name ? std::optional("") : std::nullopt;
  if (!absl::ConsumePrefix(&name, pattern.substr(0, star)) ||
      !absl::ConsumeSuffix(&name, pattern.substr(star + 1)))
    return std::nullopt;
  return std::string(name);
}

bool IsState(const manifest::Sequences& sequences, absl::string_view input) {
  return std::ranges::count(sequences.states(), input, &manifest::Sequences::State::input) > 0;
}

// Each output that matches, with its input.
std::vector<manifest::Sequences::State> MatchStates(const Graph& graph,
                                                    absl::string_view output_pattern,
                                                    absl::string_view input_pattern) {
  std::vector<manifest::Sequences::State> states;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    const std::optional<std::string> text = MatchPattern(output_pattern, output.name());
    if (!text) continue;
    const std::string input = absl::StrReplaceAll(input_pattern, {{"*", *text}});
    if (FindByName(graph.input(), input) == nullptr) continue;
    states.emplace_back().set_input(input);
    states.back().set_output(output.name());
  }
  return states;
}

// The position of a cache's length, which the exporter names after the past.
std::optional<int> PositionOfPast(const onnx::ValueInfoProto& input) {
  for (int position = 0; position < DimsOf(input).size(); ++position) {
    if (absl::StartsWith(DimsOf(input)[position].dim_param(), "past")) return position;
  }
  return std::nullopt;
}

void DescribeDecoder(const Graph& graph, manifest::Sequences& sequences) {
  const auto if_of_rank = [&](const char* name, int least, int most) -> std::string {
    const onnx::ValueInfoProto* input = FindByName(graph.input(), name);
    const bool fits = input != nullptr && !IsState(sequences, name) &&
                      DimsOf(*input).size() >= least && DimsOf(*input).size() <= most;
    return fits ? name : "";
  };
  const auto is_cache = [&](const manifest::Sequences::State& state) {
    return PositionOfPast(*FindByName(graph.input(), state.input())).has_value();
  };
  const auto cache = std::ranges::find_if(sequences.states(), is_cache);
  if (cache == sequences.states().end() || if_of_rank("input_ids", 2, 2).empty()) return;
  manifest::Sequences::Decoder& decoder = *sequences.mutable_decoder();
  decoder.set_tokens("input_ids");
  decoder.set_cache(cache->input());
  decoder.set_cache_position(
      PositionOfPast(*FindByName(graph.input(), cache->input())).value_or(0));
  decoder.set_mask(if_of_rank("attention_mask", 2, 2));
  decoder.set_has_past(if_of_rank("use_cache_branch", 0, 1));
  for (const std::string& name :
       {if_of_rank("position_ids", 2, 2), if_of_rank("cache_position", 1, 1)}) {
    if (!name.empty()) decoder.add_positions(name);
  }
  // What comes from an encoder is the same throughout a sequence.
  for (manifest::Sequences::State& state : *sequences.mutable_states())
    state.set_once(!decoder.has_past().empty() && absl::StrContains(state.input(), ".encoder."));
  for (const onnx::ValueInfoProto& input : graph.input()) {
    const bool is_from_encoder =
        absl::StartsWith(input.name(), "encoder_") || MatchPattern(kPastPattern, input.name());
    if (is_from_encoder && !IsState(sequences, input.name()))
      sequences.add_states()->set_input(input.name());
  }
}

absl::Status CheckFits(const InferredType& input, const InferredType& output) {
  if (!input.IsTensor() || !input.shape || !output.IsTensor())
    return InvalidArgument("both must be tensors, and the input must have a known rank");
  if (input.dtype != output.dtype)
    return InvalidArgument("the output is ", NameOf(output.dtype), ", and the input ",
                           NameOf(input.dtype));
  if (!output.shape) return absl::OkStatus();
  if (input.rank() != output.rank())
    return InvalidArgument("the output has rank ", output.rank(), ", and the input ", input.rank());
  for (int position = 0; position < input.rank(); ++position) {
    const std::optional<int64_t> taken = input.extents()[position].size.constant();
    const std::optional<int64_t> given = output.extents()[position].size.constant();
    if (taken && given && taken != given)
      return InvalidArgument("at position ", position, " the output has the size ", *given,
                             ", and the input ", *taken);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<manifest::Sequences> FindStates(const Graph& graph, const PackOptions& options) {
  manifest::Sequences sequences;
  for (const auto& [output, input] : options.states) {
    const std::vector<manifest::Sequences::State> states = MatchStates(graph, output, input);
    if (states.empty()) {
      return InvalidArgument(Setting::kState, " ", output, "=", input,
                             ": no output and input match; the model gives ",
                             ListNames(graph.output()), ", and takes ", ListNames(graph.input()));
    }
    for (const manifest::Sequences::State& state : states) {
      if (IsState(sequences, state.input()))
        return InvalidArgument(Setting::kState, ": two outputs feed '", state.input(), "'");
      *sequences.add_states() = state;
    }
  }
  for (const manifest::Sequences::State& state :
       MatchStates(graph, kPresentPattern, kPastPattern)) {
    const bool has_rank = !DimsOf(*FindByName(graph.input(), state.input())).empty();
    if (has_rank && !IsState(sequences, state.input())) *sequences.add_states() = state;
  }
  DescribeDecoder(graph, sequences);
  return sequences;
}

void CorrectMaskLength(const manifest::Sequences& sequences, Graph& graph) {
  const manifest::Sequences::Decoder& decoder = sequences.decoder();
  const auto mask =
      std::ranges::find(*graph.mutable_input(), decoder.mask(), &onnx::ValueInfoProto::name);
  if (mask == graph.input().end()) return;
  const std::string past =
      DimsOf(*FindByName(graph.input(), decoder.cache()))[decoder.cache_position()].dim_param();
  const std::string count = DimsOf(*FindByName(graph.input(), decoder.tokens()))[1].dim_param();
  if (DimsOf(*mask)[1].dim_param() != past + " + 1" || count.empty()) return;
  mask->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(1)->set_dim_param(
      absl::StrCat(past, " + ", count));
}

absl::Status CheckStates(const manifest::Sequences& sequences, const Analysis& analysis,
                         WorkingGraph& working) {
  for (const manifest::Sequences::State& state : sequences.states()) {
    if (state.output().empty() || state.once()) continue;
    const InferredType& input = analysis.Of(state.input());
    const InferredType& output = analysis.Of(state.output());
    SEAM_RETURN_IF_ERROR(Annotate(CheckFits(input, output), Setting::kState, " ", state.output(),
                                  "=", state.input()));
    for (int position = 0; position < input.rank(); ++position) {
      const DimExpr& size = input.extents()[position].size;
      const std::optional<std::string> axis = size.AsAxis();
      const bool changes = output.shape && IsKnown(output.extents()[position].size) &&
                           output.extents()[position].size.Axes().contains(axis.value_or("")) &&
                           output.extents()[position].size != size;
      const bool is_past = sequences.has_decoder() && MatchPattern(kPastPattern, state.input()) &&
                           position == sequences.decoder().cache_position();
      if (axis && (changes || is_past)) working.growing_axes.insert(*axis);
    }
  }
  return absl::OkStatus();
}

}  // namespace seam
