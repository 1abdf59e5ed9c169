// Each command, and what the command line gives it.
#ifndef SEAM_SERVICE_COMMANDS_COMMANDS_H_
#define SEAM_SERVICE_COMMANDS_COMMANDS_H_

#include <string>
#include <vector>

#include "runtime/pack/convert/convert.h"
#include "runtime/pack/options.h"
#include "runtime/pack/wrap.h"
#include "service/commands/endpoint.h"

namespace seam {

struct PackArguments {
  std::vector<Path> models;  // One ONNX file, or converted files of one model.
  std::string target;
  std::vector<std::string> tried;  // Operators to add to the target's table.
  PackOptions options;
  ConvertOptions conversion;
  WrapOptions wrapping;
  Path output;
  Path svg;
  bool no_convert = false;
  bool json = false;
};
absl::Status PlanCommand(const PackArguments& arguments);
absl::Status PackCommand(const PackArguments& arguments);

struct RunArguments : ModelArguments {
  std::vector<std::string> inputs;  // FILE, or NAME=FILE.
  Path output;
};
absl::Status RunCommand(const RunArguments& arguments);

struct VerifyArguments : ModelArguments {
  Path cases;
  bool json = false;
};
// Whether it passed.
absl::StatusOr<bool> VerifyCommand(const VerifyArguments& arguments);

struct InfoArguments : ModelArguments {
  std::string target;  // Show its operators instead.
  bool json = false;
};
absl::Status InfoCommand(const InfoArguments& arguments);

}  // namespace seam

#endif  // SEAM_SERVICE_COMMANDS_COMMANDS_H_
