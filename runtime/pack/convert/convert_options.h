#ifndef SEAM_RUNTIME_PACK_CONVERT_CONVERT_OPTIONS_H_
#define SEAM_RUNTIME_PACK_CONVERT_CONVERT_OPTIONS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/base/files.h"
#include "runtime/base/machine.h"
#include "runtime/converter/converter.h"
#include "runtime/pack/precision/accuracy_goal.h"

namespace seam {

// $XDG_CACHE_HOME/seam, or ~/.cache/seam.
Path DefaultCacheFolder();

struct ConvertOptions {
  ConverterSettings settings;  // Its precisions go by the original model's nodes.
  bool unguarded = false;      // Even what could overflow fp16 is left in it.
  AccuracyGoal goal;
  bool allows_nv12 = true;  // The device may take an image as NV12.
  // Conversions at once. Each may take gigabytes, and some converters run on the board itself.
  int jobs = static_cast<int>(
      std::clamp<int64_t>(UsableMemory() / (int64_t{6} << 30), 1, std::min(AvailableCores(), 4)));
  Path cache = DefaultCacheFolder();  // Empty: nothing is cached.
};

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_CONVERT_CONVERT_OPTIONS_H_
