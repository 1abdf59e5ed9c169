#ifndef SEAM_RUNTIME_GRAPH_BATCHING_STATES_H_
#define SEAM_RUNTIME_GRAPH_BATCHING_STATES_H_

#include "absl/status/statusor.h"
#include "proto/manifest.pb.h"
#include "runtime/graph/options/pack_options.h"
#include "runtime/graph/passes/working_graph.h"

// Which of a model's inputs a sequence leaves to the server. The user names some, and the names of
// Hugging Face's exporter stand for themselves.

namespace seam {

// It is an error if a pair of the options matches nothing.
absl::StatusOr<manifest::Sequences> FindStates(const Graph& graph, const PackOptions& options);

// Older exporters name a decoder's mask "past_sequence_length + 1", although it takes any number of
// new positions. This is for before the axes are named.
void CorrectMaskLength(const manifest::Sequences& sequences, Graph& graph);

// Checks that each state's output fits its input, and marks the axes along which states grow.
absl::Status CheckStates(const manifest::Sequences& sequences, const Analysis& analysis,
                         WorkingGraph& working);

}  // namespace seam

#endif  // SEAM_RUNTIME_GRAPH_BATCHING_STATES_H_
