#ifndef SEAM_RUNTIME_SERVE_STAGE_H_
#define SEAM_RUNTIME_SERVE_STAGE_H_

#include "runtime/bundle/interface.h"
#include "runtime/serve/request.h"

namespace seam {

// One thing that is done to requests. A model is a tree of stages, in which each passes requests on
// to those that it was given:
//
//   ImageDecoder -> RangeGuard -> Chain -> RowSplitter -> BatchedProgram "main"
//                                      '-> RowSplitter -> BatchedProgram "post"
//
// A decoder has a PromptSplitter before its first RowSplitter. The main program sends its `call`
// steps to a RangeGuard, a RowSplitter and a BatchedProgram for each callee.
//
// Stages are thread-safe. Every request must have been answered before a stage is destroyed.
class Stage {
 public:
  virtual ~Stage() = default;

  // What the stage takes and gives.
  virtual const Interface& interface() const = 0;

  // Does not block. The reply is sent on any thread, perhaps before this returns.
  virtual void Submit(Request request, Reply reply) = 0;
};

}  // namespace seam

#endif  // SEAM_RUNTIME_SERVE_STAGE_H_
