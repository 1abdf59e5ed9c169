#include "runtime/bundle/shared_weights.h"

#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "onnx/onnx_pb.h"
#include "runtime/base/status.h"
#include "runtime/bundle/bundle.h"

namespace seam {
namespace {

// Below this, saying where a tensor lies takes about as much room as the tensor.
constexpr size_t kSmallestShared = 1024;

// The initializers that have one content.
struct EqualWeights {
  std::set<std::string> graphs;
  std::vector<onnx::TensorProto*> tensors;
};

std::map<std::string, onnx::ModelProto> ParseGraphs(manifest::Manifest& manifest,
                                                    const FileContents& files) {
  std::set<std::string> names;
  ForEachStep(manifest, [&](manifest::Step& step) {
    const std::string& name = step.has_device() ? step.device().onnx() : step.cpu().onnx();
    if (files.contains(name) && files.at(name)->size() > kSmallestShared) names.insert(name);
  });
  std::map<std::string, onnx::ModelProto> graphs;
  if (names.size() < 2) return graphs;
  for (const std::string& name : names) graphs[name].ParseFromString(*files.at(name));
  return graphs;
}

std::vector<EqualWeights> FindEqualWeights(std::map<std::string, onnx::ModelProto>& graphs) {
  std::vector<EqualWeights> found;
  std::unordered_map<std::string_view, size_t> by_content;
  for (auto& [name, model] : graphs) {
    for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
      if (tensor.raw_data().size() < kSmallestShared) continue;
      const auto [entry, is_new] = by_content.try_emplace(tensor.raw_data(), found.size());
      if (is_new) found.emplace_back();
      found[entry->second].graphs.insert(name);
      found[entry->second].tensors.push_back(&tensor);
    }
  }
  std::erase_if(found, [](const EqualWeights& weights) { return weights.graphs.size() < 2; });
  return found;
}

void MakeExternal(const std::string& file, size_t offset, onnx::TensorProto& tensor) {
  const std::pair<const char*, std::string> entries[] = {
      {"location", file},
      {"offset", absl::StrCat(offset)},
      {"length", absl::StrCat(tensor.raw_data().size())}};
  for (const auto& [key, value] : entries) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_raw_data();
}

}  // namespace

void ShareWeights(manifest::Manifest& manifest, FileContents& files) {
  std::map<std::string, onnx::ModelProto> graphs = ParseGraphs(manifest, files);
  // Each set of graphs has a file of its own, so that none reads weights that it does not need.
  std::map<std::set<std::string>, std::vector<EqualWeights>> by_graphs;
  for (const EqualWeights& weights : FindEqualWeights(graphs))
    by_graphs[weights.graphs].push_back(weights);
  std::set<std::string> changed;
  for (const auto& [sharers, all_weights] : by_graphs) {
    const std::string file = absl::StrCat("weights_", manifest.shared_weights_size(), ".data");
    std::string bytes;
    for (const EqualWeights& weights : all_weights) {
      const size_t offset = bytes.size();
      bytes += weights.tensors.front()->raw_data();
      for (onnx::TensorProto* tensor : weights.tensors) MakeExternal(file, offset, *tensor);
    }
    files[file] = std::make_shared<const std::string>(std::move(bytes));
    manifest::SharedWeights& listed = *manifest.add_shared_weights();
    listed.set_file(file);
    listed.mutable_graphs()->Add(sharers.begin(), sharers.end());
    changed.insert(sharers.begin(), sharers.end());
  }
  for (const std::string& name : changed)
    files[name] = std::make_shared<const std::string>(graphs.at(name).SerializeAsString());
}

absl::StatusOr<std::string> PutWeightsBack(const std::string& graph, const FileContents& weights) {
  onnx::ModelProto model;
  if (!model.ParseFromString(graph)) return InvalidArgument("it is no ONNX graph");
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) continue;
    std::map<std::string, std::string> place;
    for (const auto& entry : tensor.external_data()) place[entry.key()] = entry.value();
    const auto file = weights.find(place["location"]);
    size_t offset = 0;
    size_t length = 0;
    if (file == weights.end() || !absl::SimpleAtoi(place["offset"], &offset) ||
        !absl::SimpleAtoi(place["length"], &length) || offset > file->second->size() ||
        length > file->second->size() - offset)
      return InvalidArgument("'", tensor.name(), "' lies outside the bundle's shared weights");
    tensor.set_raw_data(file->second->data() + offset, length);
    tensor.clear_external_data();
    tensor.clear_data_location();
  }
  return model.SerializeAsString();
}

}  // namespace seam
