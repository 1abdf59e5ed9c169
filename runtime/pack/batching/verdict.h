#ifndef SEAM_RUNTIME_PACK_BATCHING_VERDICT_H_
#define SEAM_RUNTIME_PACK_BATCHING_VERDICT_H_

#include <map>
#include <string>
#include <vector>

#include "runtime/bundle/interface.h"
#include "runtime/pack/batching/axes.h"

namespace seam {

// Decides which axis requests are merged along and which they are padded along, and says why.
// When in doubt it does neither. `accepted` gives the pad value of each axis for which the user
// has accepted that padding changes the answers.
manifest::Batching DecideBatching(Draft& draft, const Analysis& analysis,
                                  const Interface& interface, const std::vector<std::string>& axes,
                                  const std::map<std::string, double>& accepted);

// Whether every run of the model ends, whatever its inputs hold.
bool AlwaysEnds(const Draft& draft, const Analysis& analysis);

}  // namespace seam

#endif  // SEAM_RUNTIME_PACK_BATCHING_VERDICT_H_
