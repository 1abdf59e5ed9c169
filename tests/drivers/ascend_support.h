#ifndef SEAM_TESTS_DRIVERS_ASCEND_SUPPORT_H_
#define SEAM_TESTS_DRIVERS_ASCEND_SUPPORT_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/device/shared_library.h"
#include "tests/support/matchers.h"
#include "tests/support/models.h"

namespace seam {

// A test on the stand-in for one chip's AscendCL.
class AscendTest : public testing::TestWithParam<std::string> {
 protected:
  // `tensors` and `shapes` are the middle of the file. See tests/sdk/ascend/om_file.h.
  Path WriteOm(const std::string& counts, const std::string& tensors, const std::string& shapes,
               const std::string& graph) {
    const std::string bytes = ParseModel(graph).SerializeAsString();
    Path path = folder.path() / absl::StrCat(files++, ".om");
    Must(WriteFile(path, absl::StrCat("IMOD ", IsCard() ? "Ascend910B3 " : "Ascend310B4 ", counts,
                                      " ", bytes.size(), " ", tensors, " ", shapes, "\n", bytes)));
    return path;
  }

  // y = -x, for rows of three floats.
  Path WriteNegation(const std::string& kind, const std::vector<int>& rows) {
    std::string shapes;
    for (const int count : rows) absl::StrAppend(&shapes, "2 ", count, " 3 2 ", count, " 3 ");
    return WriteOm(absl::StrCat(kind, " 1 1 ", rows.size()), "x 1 plain y 1 plain", shapes + "1 0",
                   "g (float[?, 3] x) => (y) { y = Neg(x) }");
  }

  std::string Control(const char* command) const {
    return Must(library.Find<const char*(const char*)>("StandinControl"))(command);
  }
  static bool IsCard() { return GetParam() == "ascend-910b"; }

  Path sdk = Path(STANDIN_SDKS) / GetParam();
  SharedLibrary library =
      Must(SharedLibrary::Open(sdk / (IsCard() ? "libacl_rt.so" : "libascendcl.so")));
  TemporaryFolder folder = Must(MakeScratchFolder());
  int files = 0;
};

inline auto EveryAscendRuntime() {
  return testing::Values<std::string>("ascend-310b", "ascend-910b");
}

}  // namespace seam

#endif  // SEAM_TESTS_DRIVERS_ASCEND_SUPPORT_H_
