#include <utility>

#include "client/launch/tuner.h"
#include "client/library/api/handles.h"
#include "cubind_launch.h"

using cubind::client::At;
using cubind::client::Function;
using cubind::client::Guard;
using cubind::client::SetOut;
using cubind::client::Status;

struct cubind_tuning : cubind::client::Tuning {};

cubind_error* cubind_tune(cubind_client* client, const char* key,
                          const cubind_request* const* candidates, size_t count,
                          int timing, cubind_trial trial, void* context,
                          void* stream, cubind_tuning** out) {
  SetOut(out, nullptr);
  const auto run_trial = [&](size_t index, const Function& function,
                             CUstream on) {
    const cubind::client::ErrorPtr error(
        trial(context, index, ToHandle(&function), on));
    return error ? Status(CUBIND_ERROR_NO_CANDIDATE,
                          cubind_error_message(error.get()))
                 : Status();
  };
  const auto body = [&]() -> Status {
    if (count == 0 ||
        (timing != CUBIND_TIMING_EVENTS && timing != CUBIND_TIMING_GRAPH)) {
      return {CUBIND_ERROR_INVALID_ARGUMENT,
              "tuning needs candidates, and a way of timing"};
    }
    cubind::client::TuningSpec spec = {key,
                                       {},
                                       timing == CUBIND_TIMING_GRAPH,
                                       run_trial,
                                       static_cast<CUstream>(stream)};
    for (const cubind_request* request : std::span(candidates, count)) {
      if (request == nullptr)
        return {CUBIND_ERROR_INVALID_ARGUMENT, "a candidate is NULL"};
      RETURN_IF_ERROR(request->status());
      spec.candidates.push_back(&request->value);
    }
    ASSIGN_OR_RETURN(auto tuning, Tune(*client, client->dispatcher, spec));
    *out = new cubind_tuning{std::move(tuning)};
    return {};
  };
  return Guard(body, client, key, cubind::client::Bytes(candidates, count),
               trial, out);
}

size_t cubind_tuning_winner(const cubind_tuning* tuning) {
  return tuning->winner;
}

const cubind_function* cubind_tuning_function(const cubind_tuning* tuning) {
  return ToHandle(tuning->function.get());
}

int cubind_tuning_was_cached(const cubind_tuning* tuning) {
  return tuning->was_cached;
}

double cubind_tuning_microseconds(const cubind_tuning* tuning, size_t index) {
  const auto* candidate = At(tuning->candidates, index);
  return candidate ? candidate->microseconds : 0;
}

const char* cubind_tuning_failure(const cubind_tuning* tuning, size_t index) {
  const auto* candidate = At(tuning->candidates, index);
  return candidate ? candidate->failure.c_str() : nullptr;
}

void cubind_tuning_free(cubind_tuning* tuning) { delete tuning; }
