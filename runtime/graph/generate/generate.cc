#include "runtime/graph/generate/generate.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "runtime/base/status.h"
#include "runtime/graph/generate/exported_folder.h"
#include "runtime/graph/ir/builder.h"
#include "runtime/graph/ir/producers.h"
#include "runtime/graph/passes/passes.h"

namespace seam {
namespace {

constexpr char kRows[] = "batch_size";
constexpr char kPromptLength[] = "prompt_length";
constexpr char kPieceLength[] = "sequence_length";
constexpr char kPast[] = "past_key_values.";

// The name that each of an inlined model's inputs has outside it.
using Bindings = std::map<std::string, std::string>;

// A size is a number, a name, or empty if it is unknown.
onnx::ValueInfoProto DeclareTensor(const std::string& name, DType dtype,
                                   const std::vector<std::string>& sizes) {
  onnx::ValueInfoProto info;
  info.set_name(name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(dtype));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::string& size : sizes) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (int64_t number = 0; absl::SimpleAtoi(size, &number)) {
      dim.set_dim_value(number);
    } else if (!size.empty()) {
      dim.set_dim_param(size);
    }
  }
  return info;
}

const onnx::ValueInfoProto* InputNamed(const onnx::ModelProto& model, absl::string_view name) {
  const auto found = std::ranges::find(model.graph().input(), name, &onnx::ValueInfoProto::name);
  return found == model.graph().input().end() ? nullptr : &*found;
}

// Leaves of a model what these outputs need, with the inputs that it then reads.
onnx::ModelProto PartThatGives(onnx::ModelProto model,
                               absl::FunctionRef<bool(const std::string&)> is_wanted) {
  WorkingGraph working{.model = std::move(model)};
  EraseIf(*working.graph().mutable_output(),
          [&](const auto& output) { return !is_wanted(output.name()); });
  RunPasses({{SortNodes, NameUniquely, HoistConstants, DropDead}}, working);
  std::set<std::string> read;
  ForEachNode(working.graph(),
              [&](const Node& node) { read.insert(node.input().begin(), node.input().end()); });
  EraseIf(*working.graph().mutable_input(),
          [&](const auto& input) { return !read.contains(input.name()); });
  return std::move(working.model);
}

bool IsOfCrossAttention(const std::string& name) { return absl::StrContains(name, ".encoder."); }

std::string PresentOf(const std::string& past) {
  return absl::StrReplaceAll(past, {{kPast, "present."}});
}

// Only the last position's scores choose a token, and the layer that makes them is the widest.
void ScoreOnlyTheLastPosition(Graph& decoder, int opset) {
  Builder builder("last", opset);
  const auto take_last = [&](const std::string& x) {
    return builder.Op("Gather", {x, builder.Ints({{-1}})}, {IntAttribute("axis", 1)});
  };
  const Node* product = Producers(decoder).Find("logits", "MatMul");
  const bool has_weights =
      product != nullptr &&
      std::ranges::count(decoder.initializer(), product->input(1), &onnx::TensorProto::name) > 0;
  if (has_weights) {
    builder.Op("MatMul", {take_last(product->input(0)), product->input(1)});
  } else {
    take_last("logits");
  }
  builder.NameResult("last_logits");
  AppendFragment(std::move(builder.fragment()), decoder);
  decoder.add_output()->set_name("last_logits");
}

// Each trip feeds the decoder a piece of the prompt, or once that is used up the last token.
class GeneratorBuilder {
 public:
  GeneratorBuilder(ExportedFolder exported, int64_t piece)
      : exported_(std::move(exported)),
        opset_(OpsetOf(exported_.decoder)),
        piece_(piece),
        main_("generate", opset_),
        body_("generate/trip", opset_) {}

  absl::StatusOr<onnx::ModelProto> Build() && {
    model_.set_ir_version(exported_.decoder.ir_version());
    model_.mutable_graph()->set_name("generate");
    ScoreOnlyTheLastPosition(*exported_.decoder.mutable_graph(), opset_);
    exported_.decoder = PartThatGives(std::move(exported_.decoder), [](const std::string& name) {
      return name == "last_logits" || (name.starts_with("present.") && !IsOfCrossAttention(name));
    });
    SEAM_RETURN_IF_ERROR(AddInputs());
    if (exported_.encoder) SEAM_RETURN_IF_ERROR(AddEncoder());
    SEAM_RETURN_IF_ERROR(AddLoop());
    Graph& graph = *model_.mutable_graph();
    *graph.add_output() = DeclareTensor("tokens", DType::kInt64, {kRows, ""});
    MoveInto(main_, graph);
    return std::move(model_);
  }

 private:
  // A value that the loop carries.
  struct Carried {
    std::string start;
    onnx::ValueInfoProto in_body;
    std::string next;
  };

  void MoveInto(Builder& builder, Graph& graph) {
    for (Node& node : builder.fragment().nodes) *graph.add_node() = std::move(node);
    for (onnx::TensorProto& constant : builder.fragment().constants)
      *model_.mutable_graph()->add_initializer() = std::move(constant);
  }

  // Adds a model's nodes, whose names get a prefix.
  absl::Status Inline(onnx::ModelProto inner, const std::string& prefix, const Bindings& bindings,
                      Builder& builder) {
    if (OpsetOf(inner) != opset_)
      return InvalidArgument("the folder's files have different opsets");
    for (const auto& input : inner.graph().input()) {
      if (!bindings.contains(input.name()))
        return InvalidArgument("nothing can feed the input '", input.name(), "' of the ", prefix);
    }
    const auto rename = [&](std::string& name) {
      if (!name.empty())
        name = bindings.contains(name) ? bindings.at(name) : absl::StrCat(prefix, "/", name);
    };
    ForEachGraph(*inner.mutable_graph(), [&](Graph& graph) {
      graph.clear_value_info();
      for (auto& value : *graph.mutable_input()) rename(*value.mutable_name());
      for (auto& value : *graph.mutable_output()) rename(*value.mutable_name());
      for (auto& constant : *graph.mutable_initializer()) rename(*constant.mutable_name());
      for (Node& node : *graph.mutable_node()) {
        node.set_name(absl::StrCat(prefix, "/", node.name()));
        std::ranges::for_each(*node.mutable_input(), rename);
        std::ranges::for_each(*node.mutable_output(), rename);
      }
    });
    for (Node& node : *inner.mutable_graph()->mutable_node())
      builder.fragment().nodes.push_back(std::move(node));
    for (auto& constant : *inner.mutable_graph()->mutable_initializer())
      builder.fragment().constants.push_back(std::move(constant));
    for (const auto& opset : inner.opset_import()) {
      if (std::ranges::count(model_.opset_import(), opset.domain(),
                             &onnx::OperatorSetIdProto::domain) == 0)
        *model_.add_opset_import() = opset;
    }
    model_.mutable_functions()->MergeFrom(inner.functions());
    return absl::OkStatus();
  }

  static std::string Filled(Builder& builder, const std::vector<std::string>& sizes, DType dtype,
                            double value) {
    return builder.Op("Expand", {builder.Scalar(dtype, value), builder.Concat(sizes, 0)});
  }

  // An encoder of text takes `input_ids` itself. Its decoder then starts from one token.
  absl::Status AddInputs() {
    Graph& graph = *model_.mutable_graph();
    if (exported_.encoder) graph.mutable_input()->MergeFrom(exported_.encoder->graph().input());
    const bool has_prompt = InputNamed(model_, "input_ids") == nullptr;
    if (has_prompt)
      *graph.add_input() = DeclareTensor("input_ids", DType::kInt64, {kRows, kPromptLength});
    *graph.add_input() = DeclareTensor("max_new_tokens", DType::kInt64, {kRows});
    rows_ = main_.SizeOfAxis("max_new_tokens", 0);
    prompt_ = "input_ids";
    if (has_prompt) return absl::OkStatus();
    if (!exported_.start_token)
      return InvalidArgument("generation_config.json has no decoder_start_token_id");
    prompt_ = Filled(main_, {rows_, main_.Ints({{1}})}, DType::kInt64,
                     static_cast<double>(*exported_.start_token));
    return absl::OkStatus();
  }

  absl::Status AddEncoder() {
    Bindings own;
    for (const auto& input : Present(exported_.encoder).graph().input())
      own[input.name()] = input.name();
    const auto is_result = [](const std::string& name) { return name == "last_hidden_state"; };
    SEAM_RETURN_IF_ERROR(Inline(PartThatGives(std::move(Present(exported_.encoder)), is_result),
                                "encoder", own, main_));
    from_encoder_["encoder_hidden_states"] = "encoder/last_hidden_state";
    if (own.contains("attention_mask")) from_encoder_["encoder_attention_mask"] = "attention_mask";
    Bindings first = from_encoder_;
    // The keys and values read at most its shape.
    first["input_ids"] =
        main_.Op("Gather", {prompt_, main_.Ints({{0}})}, {IntAttribute("axis", 1)});
    onnx::ModelProto keys =
        PartThatGives(std::move(Present(exported_.first_decoder)), IsOfCrossAttention);
    for (const auto& input : exported_.decoder.graph().input()) {
      if (IsOfCrossAttention(input.name()))
        from_encoder_[input.name()] = "cross/" + PresentOf(input.name());
    }
    return Inline(std::move(keys), "cross", first, main_);
  }

  // Each cache starts empty. Returns the first one's length in the body.
  absl::StatusOr<std::string> AddCaches(Bindings& bindings, std::vector<Carried>& carried) {
    std::string past;
    for (const auto& input : exported_.decoder.graph().input()) {
      if (!input.name().starts_with(kPast) || IsOfCrossAttention(input.name())) continue;
      std::vector<std::string> sizes;
      std::optional<int> position;
      for (const auto& dim : input.type().tensor_type().shape().dim()) {
        if (dim.dim_param().starts_with("past")) position = static_cast<int>(sizes.size());
        if (!dim.has_dim_value() && position != std::ssize(sizes) && dim.dim_param() != kRows)
          return InvalidArgument("'", input.name(), "' does not say what size '", dim.dim_param(),
                                 "' is");
        sizes.push_back(dim.dim_param() == kRows ? rows_ : main_.Ints({{dim.dim_value()}}));
      }
      if (!position) return InvalidArgument("'", input.name(), "' has no axis for the past");
      const DType dtype = DTypeFromOnnx(input.type().tensor_type().elem_type());
      carried.push_back(
          {Filled(main_, sizes, dtype, 0), input, "decoder/" + PresentOf(input.name())});
      bindings[input.name()] = input.name();
      if (past.empty()) past = body_.SizeOfAxis(input.name(), *position);
    }
    if (past.empty())
      return InvalidArgument(
          "the decoder takes no past_key_values; export with a task that ends in -with-past");
    return past;
  }

  static std::string AnyIsFalse(Builder& builder, const std::string& flags) {
    const std::string all = builder.Op("ReduceMin", {builder.Cast(flags, DType::kInt32)},
                                       {IntAttribute("keepdims", 0)});
    return builder.Op("Not", {builder.Cast(all, DType::kBool)});
  }

  absl::Status AddLoop() {
    Bindings bindings = from_encoder_;
    std::vector<Carried> caches;
    SEAM_ASSIGN_OR_RETURN(const std::string past, AddCaches(bindings, caches));
    const std::string rows = body_.SizeOfAxis("piece", 0);
    const std::string count = body_.SizeOfAxis("piece", 1);
    const std::string fed = body_.Op("Add", {past, count});
    const auto scalar = [&](const std::string& size) {
      return body_.WithAxes("Squeeze", size, {{0}});
    };
    bindings["input_ids"] = "piece";
    bindings["attention_mask"] = Filled(body_, {rows, fed}, DType::kInt64, 1);
    bindings["cache_position"] =
        body_.Op("Range", {scalar(past), scalar(fed), body_.Scalar(DType::kInt64, 1)});
    bindings["position_ids"] =
        body_.Op("Expand", {bindings["cache_position"], body_.Concat({rows, count}, 0)});
    SEAM_RETURN_IF_ERROR(Inline(std::move(exported_.decoder), "decoder", bindings, body_));

    const std::string limit = main_.WithAxes("Unsqueeze", "max_new_tokens", {{1}});
    const std::string none_wanted = main_.Op("Less", {limit, main_.Scalar(DType::kInt64, 1)});
    const std::string first_piece =
        piece_ == 1 ? main_.Op("Gather", {prompt_, main_.Ints({{0}})}, {IntAttribute("axis", 1)})
                    : main_.Slice(prompt_, 1, 0, piece_);
    std::vector<Carried> carried = {
        {Filled(main_, {rows_, main_.Ints({{0}})}, DType::kInt64, 0),
         DeclareTensor("tokens_so_far", DType::kInt64, {kRows, ""})},
        {first_piece,
         DeclareTensor("piece", DType::kInt64, {kRows, piece_ == 1 ? "1" : kPieceLength})},
        {none_wanted, DeclareTensor("has_ended", DType::kBool, {kRows, "1"})}};
    ChooseToken(rows, fed, limit, carried);
    carried.insert(carried.end(), caches.begin(), caches.end());
    WriteLoop(AnyIsFalse(main_, none_wanted), AnyIsFalse(body_, carried[2].next), carried);
    return absl::OkStatus();
  }

  // Sets what the first three carried values become. While the prompt lasts, a trip's choice is
  // dropped.
  void ChooseToken(const std::string& rows, const std::string& fed, const std::string& limit,
                   std::vector<Carried>& carried) {
    const auto number = [&](int64_t value) { return body_.Ints({&value, 1}); };
    const std::string best = body_.Op("ArgMax", {"decoder/last_logits"},
                                      {IntAttribute("axis", 2), IntAttribute("keepdims", 0)});
    const std::string token = body_.Op("Where", {"has_ended", number(exported_.pad_token), best});
    const std::string rest =
        body_.Op("Slice", {prompt_, fed, body_.Op("Add", {fed, number(piece_)}), number(1)});
    const std::string is_new = body_.Op("Equal", {body_.SizeOfAxis(rest, 1), number(0)});
    const std::string new_count = body_.Cast(is_new, DType::kInt64);
    const std::string added = body_.Op("Slice", {token, number(0), new_count, number(1)});
    carried[0].next = body_.Concat({"tokens_so_far", added}, 1);
    carried[1].next = body_.Concat({rest, added}, 1);
    if (piece_ == 1)
      carried[1].next = body_.Op("Reshape", {carried[1].next, body_.Concat({rows, number(1)}, 0)});

    const std::string total = body_.Op("Add", {body_.SizeOfAxis("tokens_so_far", 1), new_count});
    std::string is_last = body_.Op("Not", {body_.Op("Less", {total, limit})});
    for (const int64_t end : exported_.end_tokens)
      is_last = body_.Op("Or", {is_last, body_.Op("Equal", {token, number(end)})});
    const std::string ended = body_.Op("Or", {"has_ended", body_.Op("And", {is_last, is_new})});
    carried[2].next = body_.Op("Reshape", {ended, body_.Concat({rows, number(1)}, 0)});
  }

  void WriteLoop(const std::string& starts, const std::string& goes_on,
                 const std::vector<Carried>& carried) {
    onnx::AttributeProto attribute;
    attribute.set_name("body");
    attribute.set_type(onnx::AttributeProto::GRAPH);
    Graph& body = *attribute.mutable_g();
    body.set_name("trip");
    *body.add_input() = DeclareTensor("trip", DType::kInt64, {});
    *body.add_input() = DeclareTensor("goes_on", DType::kBool, {});
    *body.add_output() = DeclareTensor(goes_on, DType::kBool, {});
    std::vector<std::string> inputs = {"", starts};
    for (const Carried& value : carried) {
      inputs.push_back(value.start);
      *body.add_input() = value.in_body;
      onnx::ValueInfoProto& output = *body.add_output() = value.in_body;
      output.set_name(value.next);
      output.mutable_type()->mutable_tensor_type()->clear_shape();
    }
    MoveInto(body_, body);
    main_.Op("Loop", inputs, {std::move(attribute)});
    main_.NameResult("tokens");
    for (const Carried& value : std::span(carried).subspan(1))
      main_.fragment().nodes.back().add_output("final/" + value.in_body.name());
  }

  ExportedFolder exported_;
  const int opset_;
  const int64_t piece_;
  onnx::ModelProto model_;
  Builder main_;
  Builder body_;
  std::string rows_;
  std::string prompt_;
  Bindings from_encoder_;
};

bool HasSizeNamed(const onnx::ModelProto& model, absl::string_view name) {
  return std::ranges::any_of(model.graph().input(), [&](const onnx::ValueInfoProto& input) {
    return std::ranges::count(input.type().tensor_type().shape().dim(), name,
                              &onnx::TensorShapeProto::Dimension::dim_param) > 0;
  });
}

// Returns how many of a prompt's tokens a trip takes.
int64_t ChooseBuckets(const ExportedFolder& exported, Buckets& buckets, bool needs_buckets) {
  const auto offer = [&](const onnx::ModelProto& model, const std::string& axis,
                         std::vector<int64_t> sizes) {
    if (needs_buckets && HasSizeNamed(model, axis)) buckets.try_emplace(axis, std::move(sizes));
  };
  offer(exported.decoder, kRows, {1, 8});
  offer(exported.decoder, "past_sequence_length", {64, 256});
  offer(exported.decoder, "past_decoder_sequence_length", {64, 256});
  if (exported.encoder) {
    // The same flags as for the decoder alone name some axes that are constant here.
    buckets.erase("decoder_sequence_length");
    if (!HasSizeNamed(*exported.encoder, "encoder_sequence_length"))
      buckets.erase("encoder_sequence_length");
    offer(*exported.encoder, "encoder_sequence_length", {32, 128});
    return 1;
  }
  if (!HasSizeNamed(exported.decoder, kPieceLength)) return 1;
  offer(exported.decoder, kPieceLength, {32});
  constexpr int64_t kPieceWithoutBuckets = 256;
  if (!buckets.contains(kPieceLength)) return kPieceWithoutBuckets;
  std::vector<int64_t>& sizes = buckets.at(kPieceLength);
  sizes.push_back(1);
  const int64_t piece = std::ranges::max(sizes);
  if (piece == 1) buckets.erase(kPieceLength);
  return piece;
}

}  // namespace

absl::StatusOr<Generator> BuildGenerator(const Path& folder, PackOptions& options) {
  constexpr int kFirstOpset = 13;
  SEAM_ASSIGN_OR_RETURN(ExportedFolder exported, ExportedFolder::Read(folder));
  if (OpsetOf(exported.decoder) < kFirstOpset ||
      InputNamed(exported.decoder, "input_ids") == nullptr ||
      std::ranges::count(exported.decoder.graph().output(), "logits",
                         &onnx::ValueInfoProto::name) == 0) {
    return InvalidArgument(folder.string(),
                           ": the decoder must take input_ids and give logits, at opset ",
                           kFirstOpset, " or later");
  }
  Generator generator{.unapplied_settings = exported.other_settings};
  const int64_t piece = ChooseBuckets(exported, options.buckets, !options.target->is_cpu());
  options.outlines_any_loop = true;
  options.never_empty_axes = {kPromptLength, kRows};
  SEAM_ASSIGN_OR_RETURN(
      generator.model,
      Annotate(GeneratorBuilder(std::move(exported), piece).Build(), folder.string()));
  return generator;
}

}  // namespace seam
