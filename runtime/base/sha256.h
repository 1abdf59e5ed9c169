#ifndef SEAM_RUNTIME_BASE_SHA256_H_
#define SEAM_RUNTIME_BASE_SHA256_H_

#include <memory>
#include <string>

#include "absl/strings/string_view.h"

struct evp_md_ctx_st;

namespace seam {

// For bytes that come in pieces.
class Sha256Stream {
 public:
  Sha256Stream();
  void Add(absl::string_view bytes);
  // In lower-case hexadecimal, as sha256sum prints it.
  std::string Finish();

 private:
  std::shared_ptr<evp_md_ctx_st> state_;
};

std::string Sha256(absl::string_view bytes);

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_SHA256_H_
