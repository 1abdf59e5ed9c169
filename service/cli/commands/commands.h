// Each command, and what the command line gives it.
#ifndef SEAM_SERVICE_CLI_COMMANDS_COMMANDS_H_
#define SEAM_SERVICE_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "proto/report.pb.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/pack/convert/convert.h"
#include "runtime/pack/wrap.h"
#include "service/cli/commands/endpoint.h"

namespace seam {

struct PackArguments {
  // One model: an ONNX file, its exports at several shapes, or converted files.
  std::vector<Path> models;
  Path post;
  Path labels;
  std::string target;
  std::vector<std::string> tried;  // Operators to add to the target's table.
  PackOptions options;
  ConvertOptions conversion;
  WrapOptions wrapping;
  Path output;
  Path svg;
  bool generates = false;
  bool no_convert = false;
  bool lists_all = false;
  bool json = false;
};
// What `pack` would write.
absl::StatusOr<Packed> PackFiles(const PackArguments& arguments, PackOptions options, bool convert);
absl::Status PlanCommand(const PackArguments& arguments);
absl::Status PackCommand(const PackArguments& arguments);

struct RunArguments : ModelArguments {
  std::vector<std::string> inputs;   // FILE, NAME=FILE or NAME=LITERAL.
  std::vector<std::string> outputs;  // FILE or NAME=FILE.
  int top = 0;
  Path labels;
};
absl::StatusOr<NamedValues> ReadInputArguments(const std::vector<std::string>& arguments,
                                               const Interface& interface);
absl::Status RunCommand(const RunArguments& arguments);

struct RecordArguments : ModelArguments {
  Path samples;
  Path output;
  bool outputs_only = false;
  ImageOptions image;
};
// An ONNX file on the CPU, with every tensor exposed. It is checked against the uncut model on the
// samples.
absl::StatusOr<std::unique_ptr<Endpoint>> OpenOriginal(const std::vector<Path>& models,
                                                       const Path& samples,
                                                       const ImageOptions& image,
                                                       const EngineOptions& engine);
absl::Status RecordCommand(const RecordArguments& arguments);

struct VerifyArguments : ModelArguments {
  std::vector<std::string> servers;
  Path cases;  // Empty: the bundle's own answers.
  report::Criteria criteria;
  Path baseline;
  Path save_baseline;
  double max_slowdown = 0;
  bool bisect = false;
  PackArguments packing;  // To bisect with.
  bool json = false;
  Path junit;
  Path html;
};
// Packs with more and more cuts, and gives the last verification that failed.
absl::StatusOr<report::Verification> Bisect(const VerifyArguments& arguments,
                                            const report::Criteria& criteria);
// Whether it passed.
absl::StatusOr<bool> VerifyCommand(const VerifyArguments& arguments);

struct BenchArguments : ModelArguments {
  std::vector<std::string> inputs;
  Path samples;
  std::map<std::string, std::vector<int64_t>> size_mix;  // By axis, for made-up inputs.
  int concurrency = 1;
  double rate = 0;  // Requests a second, whether or not they are answered.
  double seconds = 5;
  Path trace;
  bool json = false;
};
absl::Status BenchCommand(BenchArguments arguments);

struct PushArguments {
  Path bundle;
  std::string name;
  std::vector<std::string> servers;
  Credentials credentials;
  absl::Duration timeout = Client::kDefaultTimeout;
};
absl::Status PushCommand(const PushArguments& arguments);

absl::Status ExplainCommand(const Path& log);

struct InfoArguments : ModelArguments {
  std::string target;  // Show its operators instead.
  bool json = false;
};
absl::Status InfoCommand(const InfoArguments& arguments);

}  // namespace seam

#endif  // SEAM_SERVICE_CLI_COMMANDS_COMMANDS_H_
