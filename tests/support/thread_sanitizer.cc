// A status counts its references inside the prebuilt Abseil, where ThreadSanitizer cannot see. So
// it takes the last owner's delete for a race with the other owners' reads.
extern "C" const char* __tsan_default_suppressions() {
  return "race:StatusRep::Unref\nrace:absl/status/status.h\n";
}
