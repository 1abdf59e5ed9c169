// Stands in for a vendor's library that brings its own protobuf: it defines, and calls, a function
// that the program's protobuf exports too.
#include <string>

namespace google::protobuf::internal {

// Weak, so that the call below goes through the dynamic linker and is not inlined.
// NOLINTNEXTLINE(misc-use-internal-linkage): it has to be exported
__attribute__((weak)) std::string VersionString(int /*version*/) { return "the vendor's own"; }

}  // namespace google::protobuf::internal

extern "C" const char* VendorProtobufVersion() {
  static const std::string version = google::protobuf::internal::VersionString(3009000);
  return version.c_str();
}
