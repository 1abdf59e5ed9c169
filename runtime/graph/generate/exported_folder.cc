#include "runtime/graph/generate/exported_folder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "runtime/base/status.h"
#include "runtime/base/text.h"
#include "runtime/graph/ir/graph.h"
#include "runtime/graph/ir/model_file.h"

namespace seam {
namespace {

constexpr char kConfigFile[] = "generation_config.json";
constexpr char kMergedFile[] = "decoder_model_merged.onnx";

// A merged decoder is one If between a decoder with caches and one without.
absl::StatusOr<onnx::ModelProto> BranchOf(onnx::ModelProto merged, absl::string_view attribute) {
  Graph& graph = *merged.mutable_graph();
  if (graph.node_size() != 1 || !IsOp(graph.node(0), {"If"}))
    return InvalidArgument(kMergedFile, " is not one If, as optimum writes it");
  const Node choice = graph.node(0);
  const Graph& branch = FindAttribute(choice, attribute)->g();
  *graph.mutable_node() = branch.node();
  graph.mutable_initializer()->MergeFrom(branch.initializer());
  graph.mutable_output()->Clear();
  graph.mutable_output()->MergeFrom(branch.output());
  if (!std::ranges::equal(choice.output(), branch.output(), {}, {}, &onnx::ValueInfoProto::name))
    return InvalidArgument("the branches of ", kMergedFile, " rename its outputs");
  return merged;
}

absl::StatusOr<onnx::ModelProto> ReadDecoder(const Path& folder, const char* file,
                                             absl::string_view branch) {
  if (Exists(folder / file) || !Exists(folder / kMergedFile)) return ReadOnnxModel(folder / file);
  SEAM_ASSIGN_OR_RETURN(onnx::ModelProto merged, ReadOnnxModel(folder / kMergedFile));
  return BranchOf(std::move(merged), branch);
}

absl::StatusOr<std::vector<int64_t>> TokensIn(const google::protobuf::Value& value) {
  std::vector<int64_t> tokens;
  for (const google::protobuf::Value& item : value.list_value().values()) {
    SEAM_ASSIGN_OR_RETURN(const std::vector<int64_t> more, TokensIn(item));
    tokens.insert(tokens.end(), more.begin(), more.end());
  }
  if (value.has_list_value() || value.has_null_value()) return tokens;
  const double number = value.number_value();
  if (!value.has_number_value() || number != std::floor(number) || number < 0 || number > INT32_MAX)
    return InvalidArgument("it must be a token's number, or a list of those");
  return std::vector{static_cast<int64_t>(number)};
}

// Whether greedy decoding is what the setting asks for anyway.
bool ChangesNothing(const std::string& key, const google::protobuf::Value& value) {
  if (value.has_null_value() || key.starts_with('_')) return true;
  if (key == "do_sample") return !value.bool_value();
  if (IsOneOf(key, {"num_beams", "repetition_penalty"})) return value.number_value() == 1;
  return IsOneOf(key, {"bos_token_id", "transformers_version", "use_cache"});
}

absl::Status ReadSettings(const Path& file, ExportedFolder& exported) {
  SEAM_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  SEAM_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  google::protobuf::Struct config;
  const auto parsed = google::protobuf::util::JsonStringToMessage(text, &config);
  if (!parsed.ok()) return InvalidArgument("it is no JSON object: ", std::string(parsed.message()));
  std::map<std::string, std::vector<int64_t>> tokens;
  for (const auto& [key, value] : config.fields()) {
    if (IsOneOf(key, {"decoder_start_token_id", "eos_token_id", "pad_token_id"})) {
      SEAM_ASSIGN_OR_RETURN(tokens[key], Annotate(TokensIn(value), key));
    } else if (!ChangesNothing(key, value)) {
      exported.other_settings.push_back(key);
    }
  }
  std::ranges::sort(exported.other_settings);
  exported.end_tokens = tokens["eos_token_id"];
  for (const char* key : {"eos_token_id", "pad_token_id"}) {
    if (!tokens[key].empty()) exported.pad_token = tokens[key].front();
  }
  if (!tokens["decoder_start_token_id"].empty())
    exported.start_token = tokens["decoder_start_token_id"].front();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExportedFolder> ExportedFolder::Read(const Path& folder) {
  if (!IsFolder(folder))
    return InvalidArgument(Setting::kGenerate,
                           " takes the folder that optimum has exported to, and ", folder.string(),
                           " is none");
  if (!Exists(folder / kConfigFile))
    return InvalidArgument(folder.string(), " has no ", kConfigFile, ", which names the end token");
  ExportedFolder exported;
  SEAM_RETURN_IF_ERROR(
      Annotate(ReadSettings(folder / kConfigFile, exported), (folder / kConfigFile).string()));
  // Models on the Hugging Face Hub keep their ONNX files in a subfolder.
  const Path models = IsFolder(folder / "onnx") ? folder / "onnx" : folder;
  const char* decoder =
      Exists(models / "model.onnx") ? "model.onnx" : "decoder_with_past_model.onnx";
  if (!Exists(models / decoder) && !Exists(models / kMergedFile)) {
    return InvalidArgument(models.string(), " has none of model.onnx, ", decoder, " and ",
                           kMergedFile, "; export with a task that ends in -with-past");
  }
  SEAM_ASSIGN_OR_RETURN(exported.decoder, ReadDecoder(models, decoder, "then_branch"));
  if (!Exists(models / "encoder_model.onnx")) return exported;
  SEAM_ASSIGN_OR_RETURN(exported.encoder, ReadOnnxModel(models / "encoder_model.onnx"));
  SEAM_ASSIGN_OR_RETURN(exported.first_decoder,
                        ReadDecoder(models, "decoder_model.onnx", "else_branch"));
  return exported;
}

}  // namespace seam
