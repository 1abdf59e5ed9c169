#ifndef SEAM_RUNTIME_CASES_VALUE_FILES_H_
#define SEAM_RUNTIME_CASES_VALUE_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/base/files.h"
#include "runtime/bundle/value_spec.h"
#include "runtime/io/image_tensor.h"
#include "runtime/tensor/value.h"

namespace seam {

enum class FileKind : uint8_t { kUnknown, kNpy, kNpz, kOnnx, kRaw, kText, kPicture, kNv12 };

// By the file's extension.
FileKind KindOfFile(const Path& path);

// The files that people have, as one input or output of a model. Errors name the file.

// Whether its extension is one that ReadValueFile knows.
bool IsValueFile(const Path& path);

// `spelling` is FILE, or FILE:SHAPE for a file that does not say its own. A picture's geometry is
// added to `pictures`.
absl::StatusOr<Value> ReadValueFile(const std::string& spelling, const ValueSpec& spec,
                                    std::vector<Geometry>* pictures = nullptr);

// Such as "0.5" or "[[1,2,3]]".
absl::StatusOr<Value> ParseLiteral(absl::string_view text, const ValueSpec& spec);

// In the spec's type, if that keeps every value's meaning.
absl::StatusOr<Value> InTypeOf(const Value& value, const ValueSpec& spec);

}  // namespace seam

#endif  // SEAM_RUNTIME_CASES_VALUE_FILES_H_
