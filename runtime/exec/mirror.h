#ifndef SEAM_RUNTIME_EXEC_MIRROR_H_
#define SEAM_RUNTIME_EXEC_MIRROR_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/device.h"
#include "runtime/exec/transfer.h"
#include "runtime/tensor/tensor.h"

namespace seam {

// An input of a run that is left in its callers' own tensors. Each lies in the corner of its rows.
struct RowParts {
  struct Part {
    int64_t first_row = 0;
    Tensor tensor;  // Any view on the host.
  };

  // As one tensor, with zeros wherever no part lies.
  Tensor Join() const;

  Shape shape;
  int row_position = 0;  // With one part at row 0 it may be any position.
  std::vector<Part> parts;
};

// A port's buffer that lasts from run to run, and knows which tensors its rows hold. A tensor that
// is given again at the same rows is not copied again, and of one that Append has extended only the
// new part is. One run at a time may use it.
class Mirror {
 public:
  // The parts as `port` takes them at this shape, with zeros in the padding of their rows. Other
  // rows hold zeros, or what earlier runs left there.
  absl::StatusOr<Tensor> Update(const RowParts& input, const Shape& shape, const Port& port,
                                BufferPool& pool);

 private:
  // A tensor that has been written. It does not keep that tensor's memory.
  struct Written {
    bool IsStartOf(const RowParts::Part& part) const;

    int64_t first_row = 0;
    std::weak_ptr<std::byte> owner;
    const std::byte* data = nullptr;
    Layout layout;
  };

  absl::Status Prepare(const Layout& layout, int row_position, const Port& port, BufferPool& pool);
  absl::Status WritePart(const RowParts::Part& part, int row_position);
  absl::Status Write(const Tensor& from, const Shape& origin) const;

  Buffer buffer_;
  int64_t holders_ = 0;  // Of the buffer, while no run or device has it.
  Layout layout_;
  size_t zeroed_bytes_ = 0;
  std::vector<Written> written_;
};

// Those of one program, by the step and the number of its input.
using Mirrors = std::map<std::pair<const void*, size_t>, Mirror>;

}  // namespace seam

#endif  // SEAM_RUNTIME_EXEC_MIRROR_H_
