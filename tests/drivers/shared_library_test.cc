#include "runtime/device/shared_library.h"

#include <dlfcn.h>

#include "tests/support/matchers.h"

namespace seam {
namespace {

TEST(SharedLibrary, AVendorsProtobufStaysItsOwn) {
#ifdef SEAM_SANITIZED
  GTEST_SKIP() << "sanitizers refuse RTLD_DEEPBIND";
#endif
  ASSERT_NE(dlsym(RTLD_DEFAULT, "_ZN6google8protobuf8internal13VersionStringB5cxx11Ei"), nullptr)
      << "there is nothing to clash with";
  const SharedLibrary library = Must(SharedLibrary::Open(CLASHING_PROTOBUF));
  EXPECT_STREQ(Must(library.Find<const char*()>("VendorProtobufVersion"))(), "the vendor's own");
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "VendorProtobufVersion"), nullptr);
}

TEST(SharedLibrary, SaysWhatIsMissing) {
  EXPECT_THAT(SharedLibrary::Open("libnot_installed.so"),
              FailsWith(absl::StatusCode::kUnavailable, "libnot_installed.so"));
  EXPECT_THAT(Must(SharedLibrary::Open(CLASHING_PROTOBUF)).Find<void()>("Absent"),
              FailsWith(absl::StatusCode::kFailedPrecondition, "Absent"));
}

}  // namespace
}  // namespace seam
