#ifndef SEAM_RUNTIME_BATCH_WATCHER_H_
#define SEAM_RUNTIME_BATCH_WATCHER_H_

#include <set>
#include <string>
#include <vector>

#include "runtime/exec/job.h"

namespace seam {

// Keeps the values that a request asked to watch.
class Watcher : public Observer {
 public:
  struct Sighting {
    std::string name;
    const ValueSpec* slot;
    Value value;
  };

  // As in Request::watch.
  explicit Watcher(const std::set<std::string>& names) : names_(names) {}

  bool Wants(const ValueSpec& slot) const override;
  void Observe(const ValueSpec& slot, std::span<const int64_t> trips, const Value& value) override;

  const std::vector<Sighting>& sightings() const { return sightings_; }

 private:
  const std::set<std::string>& names_;
  std::vector<Sighting> sightings_;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_BATCH_WATCHER_H_
