#ifndef SEAM_RUNTIME_BASE_SHA256_H_
#define SEAM_RUNTIME_BASE_SHA256_H_

#include <string>

#include "absl/strings/string_view.h"

namespace seam {

// In lower-case hexadecimal, as sha256sum prints it.
std::string Sha256(absl::string_view bytes);

}  // namespace seam

#endif  // SEAM_RUNTIME_BASE_SHA256_H_
