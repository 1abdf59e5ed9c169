#include "drivers/ascend/runtime/work_areas.h"

#include <algorithm>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/bundle/bundle.h"

namespace seam {

size_t WorkAreas::BytesNeededBy(const Path& om_file) const {
  const Acl& acl = context_->acl();
  size_t work = 0;
  size_t weights = 0;
  if (acl.aclmdlQuerySize(om_file.c_str(), &work, &weights) == 0) return work;
  // If the file is at fault, loading it will say so.
  acl.DiscardErrorText();
  return 0;
}

absl::StatusOr<std::shared_ptr<const Buffer>> WorkAreas::For(const Path& om_file) {
  SEAM_RETURN_IF_ERROR(context_->Bind());
  size_t bytes = BytesNeededBy(om_file);
  if (bytes == 0) return nullptr;
  std::shared_ptr<const Buffer> area = largest_.lock();
  if (area != nullptr && area->size >= bytes) return area;

  const Path folder = om_file.parent_path();
  if (Bundle::IsBundle(folder)) {
    for (const Path& other : EntriesOf(folder)) {
      if (other.extension() == ".om" && other != om_file)
        bytes = std::max(bytes, BytesNeededBy(other));
    }
  }
  SEAM_ASSIGN_OR_RETURN(Buffer buffer, context_->Allocate(bytes));
  area = std::make_shared<const Buffer>(std::move(buffer));
  largest_ = area;
  return area;
}

}  // namespace seam
