#ifndef SEAM_SERVICE_DESCRIBE_H_
#define SEAM_SERVICE_DESCRIBE_H_

#include "absl/strings/str_cat.h"
#include "proto/seam.pb.h"
#include "runtime/device/device.h"

namespace seam {

inline v1::DescribeResponse::Device DescribeDevice(const DeviceInfo& info) {
  v1::DescribeResponse::Device entry;
  entry.set_name(info.name);
  entry.set_description(info.description);
  if (!info.target.empty())
    entry.set_pack_flags(absl::StrCat("--target ", info.target, info.pack_flags.empty() ? "" : " ",
                                      info.pack_flags));
  return entry;
}

}  // namespace seam

#endif  // SEAM_SERVICE_DESCRIBE_H_
