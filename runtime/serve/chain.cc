#include "runtime/serve/chain.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "runtime/base/status.h"

namespace seam {

Chain::Chain(std::unique_ptr<Stage> first, std::unique_ptr<Stage> second, std::string second_name,
             std::vector<std::string> sources)
    : second_(std::move(second)),
      first_(std::move(first)),
      second_name_(std::move(second_name)),
      sources_(std::move(sources)),
      interface_(first_->interface().FollowedBy(second_->interface(), sources_)) {}

bool Chain::IsForSecond(const std::string& input) const {
  const auto own = std::span(interface_.inputs).subspan(first_->interface().inputs.size());
  return std::ranges::count(own, input, &ValueSpec::name) > 0;
}

void Chain::Submit(Request request, Reply reply) {
  auto on_first = [this, request,
                   reply = std::move(reply)](const absl::StatusOr<Response>& response) mutable {
    if (response.ok()) {
      SubmitToSecond(request, *response, std::move(reply));
    } else {
      reply.Send(response.status());
    }
  };
  std::erase_if(request.inputs, [&](const NamedValue& input) { return IsForSecond(input.name); });
  first_->Submit(std::move(request), std::move(on_first));
}

void Chain::SubmitToSecond(const Request& request, const Response& first, Reply reply) {
  NamedValues inputs;
  std::ranges::copy_if(request.inputs, std::back_inserter(inputs),
                       [&](const NamedValue& input) { return IsForSecond(input.name); });
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i].empty()) continue;
    const Value* value = FindValue(first.outputs, sources_[i]);
    if (value == nullptr) value = FindValue(request.inputs, sources_[i]);
    // An optional input that the request has left out holds nothing.
    inputs.push_back({second_->interface().inputs[i].name, value == nullptr ? Value() : *value});
  }
  Request next = request.WithInputs(std::move(inputs));
  next.may_run_in_place = true;
  next.overrides = nullptr;  // They speak of the first stage's inputs and device.
  NamedValues states = first.outputs;
  std::erase_if(states, [&](const NamedValue& output) {
    return !first_->interface().IsStateOutput(output.name);
  });
  auto on_second = [this, usage = first.usage, states = std::move(states),
                    reply = std::move(reply)](absl::StatusOr<Response> response) mutable {
    if (response.ok()) {
      response->usage += usage;
      response->outputs.insert(response->outputs.end(), states.begin(), states.end());
    }
    reply.Send(Annotate(std::move(response), second_name_));
  };
  second_->Submit(std::move(next), std::move(on_second));
}

}  // namespace seam
