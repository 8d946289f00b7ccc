#include "client/launch/tuner.h"

#include <charconv>
#include <optional>
#include <utility>

#include "base/version.h"
#include "client/launch/race.h"
#include "client/launch/timer.h"
#include "client/library/discovery/settings.h"

namespace cubind::client {
namespace {

// A short hash is enough: a collision picks a slower kernel, not a wrong one.
std::string ShortHashOf(const CompileRequest& request) {
  std::string parts;
  const auto add = [&](const auto&... texts) {
    ((parts += ShortHash(texts)), ...);
  };
  add(request.ir, request.ir_key, request.arch, request.metadata_json,
      std::to_string(request.engine), request.triton.python);
  for (const auto* settings :
       {&request.options, &request.knobs, &request.headers}) {
    for (const auto& [name, value] : *settings) add(name, value);
  }
  for (const auto& [name, content] : request.extern_libs) add(name, content);
  for (const std::string& flag : request.nvrtc_options) add(flag);
  return ShortHash(parts);
}

// An edited header makes another candidate, and a moved folder does not.
std::string HashOfCandidate(const Client& client,
                            const CompileRequest& request) {
  if (request.kind != CUBIND_INPUT_CU) return ShortHashOf(request);
  StatusOr<CompileRequest> whole = WithHeaders(client.WithDefaults(request));
  return ShortHashOf(whole.ok() ? *whole : request);
}

StatusOr<std::unique_ptr<Function>> LoadOutcome(StatusOr<Outcome> outcome) {
  RETURN_IF_ERROR(outcome.status());
  if (const Failure* failure = std::get_if<Failure>(&*outcome)) {
    const Diagnostic& cause = failure->cause;
    return Status(
        failure->code,
        (cause.line ? "line " + std::to_string(cause.line) + ": " : "") +
            cause.message);
  }
  return Function::Load(std::get<Kernel>(*outcome), "");
}

StatusOr<bool> AsksForRace() {
  const std::string mode = Variable("CUBIND_TUNING", "race");
  if (mode == "race" || mode == "exhaustive") return mode == "race";
  return Status(
      CUBIND_ERROR_INVALID_ARGUMENT,
      "CUBIND_TUNING is '" + mode + "', but must be race or exhaustive");
}

class Tuner {
 public:
  Tuner(const Driver& driver, Client& client, Dispatcher& dispatcher,
        const TuningSpec& spec)
      : driver_(driver), client_(client), dispatcher_(dispatcher), spec_(spec) {
    tuning_.candidates.resize(spec.candidates.size());
  }

  ~Tuner() {
    for (const auto& future : futures_) future->Cancel();
  }

  // Errors of the daemon are ignored, because tuning can always be done again.
  StatusOr<Tuning> Run() && {
    ASSIGN_OR_RETURN(const bool asks_for_race, AsksForRace());
    // A graph's launches cannot be timed one by one.
    const bool is_race = asks_for_race && !spec_.uses_graph;
    // Exhaustive timing never takes a race's winner, but a race takes its.
    ASSIGN_OR_RETURN(const std::string exhaustive_key, Key());
    const std::string key = (is_race ? "race " : "") + exhaustive_key;
    tuning_.was_cached = Adopt(client_.Find(key));
    if (tuning_.was_cached) return std::move(tuning_);
    tuning_.was_cached = is_race && Adopt(client_.Find(exhaustive_key));
    if (!tuning_.was_cached) RETURN_IF_ERROR(TimeAll(is_race));
    // Ranks that tune at once all take the first winner.
    Adopt(client_.Store(key, std::to_string(tuning_.winner),
                        {.kernel_name = tuning_.function->name()}));
    return std::move(tuning_);
  }

 private:
  StatusOr<std::string> Key() const {
    ASSIGN_OR_RETURN(const CUdevice device, driver_.Device(-1));
    char model[256] = "";
    driver_.DeviceGetName(model, sizeof model, device);
    // MIG slices of one GPU model differ in their number of multiprocessors.
    const int processors =
        driver_.Attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    std::string candidates;
    for (const auto* request : spec_.candidates)
      candidates += HashOfCandidate(client_, *request);
    return std::string("library tuning 1\n") + kVersion + '\n' + model + '\n' +
           std::to_string(processors) +
           (spec_.uses_graph ? " graph\n" : " events\n") +
           ShortHash(candidates) + '\n' + spec_.key;
  }

  // Takes the winner that `stored` names, if it works here.
  bool Adopt(StatusOr<Value> stored) {
    if (!stored.ok() || !*stored) return false;
    const std::string& text = **stored;
    size_t index = SIZE_MAX;
    std::from_chars(text.data(), text.data() + text.size(), index);
    if (index >= spec_.candidates.size() ||
        !tuning_.candidates[index].failure.empty()) {
      return false;
    }
    if (tuning_.function != nullptr && index == tuning_.winner) return true;
    auto function =
        LoadOutcome(dispatcher_.Start(*spec_.candidates[index])->Get());
    if (!function.ok()) return false;
    tuning_.winner = index;
    tuning_.function = *std::move(function);
    return true;
  }

  Status TimeAll(bool is_race) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    driver_.StreamIsCapturing(spec_.stream, &capture);
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
      return {CUBIND_ERROR_INVALID_ARGUMENT,
              "nothing can be timed on a stream that is being captured; tune "
              "before that"};
    }
    for (const auto* request : spec_.candidates)
      futures_.push_back(dispatcher_.Start(*request));
    Timer timer(driver_, spec_.stream);
    RETURN_IF_ERROR(is_race ? RunRace(timer) : TimeEach(timer));
    if (tuning_.function != nullptr) return {};
    std::string message = "no candidate works";
    for (size_t index = 0; index < futures_.size(); ++index) {
      message += "\n" + std::to_string(index) + ": " +
                 tuning_.candidates[index].failure;
    }
    return {CUBIND_ERROR_NO_CANDIDATE, message};
  }

  // Notes why a candidate is skipped. After a kernel faults, the context is
  // unusable, and this returns an error since tuning must stop.
  Status Skip(size_t index, const Status& cause) {
    tuning_.candidates[index].failure =
        cause.message().empty() ? "it failed" : cause.message();
    return driver_.Check(driver_.StreamSynchronize(spec_.stream),
                         ("candidate " + std::to_string(index)).c_str());
  }

  Status RunRace(Timer& timer) {
    std::vector<std::unique_ptr<Function>> functions(futures_.size());
    Status fault;
    Race race([&](size_t index, int count) -> std::vector<double> {
      if (!fault.ok()) return {};
      StatusOr<std::vector<double>> times = timer.Samples(
          [&](CUstream stream) {
            return spec_.trial(index, *functions[index], stream);
          },
          count);
      if (times.ok()) return *std::move(times);
      fault = Skip(index, times.status());
      return {};
    });
    for (size_t index = 0; index < futures_.size() && fault.ok(); ++index) {
      auto function = LoadOutcome(futures_[index]->Get());
      if (function.ok()) {
        functions[index] = *std::move(function);
        race.Enter(index);
      } else {
        fault = Skip(index, function.status());
      }
    }
    const std::optional<size_t> winner = race.Run();
    for (size_t index = 0; index < futures_.size(); ++index)
      tuning_.candidates[index].microseconds = race.TimeOf(index).value_or(-1);
    if (winner) {
      tuning_.winner = *winner;
      tuning_.function = std::move(functions[*winner]);
    }
    return fault;
  }

  Status TimeEach(Timer& timer) {
    for (size_t index = 0; index < futures_.size(); ++index) {
      if (const Status status = Time(index, timer); !status.ok())
        RETURN_IF_ERROR(Skip(index, status));
    }
    return {};
  }

  Status Time(size_t index, Timer& timer) {
    ASSIGN_OR_RETURN(std::unique_ptr<Function> function,
                     LoadOutcome(futures_[index]->Get()));
    const auto launch = [&](CUstream stream) {
      return spec_.trial(index, *function, stream);
    };
    StatusOr<double> time =
        spec_.uses_graph ? timer.WithGraph(launch) : timer.WithEvents(launch);
    if (!time.ok()) {
      driver_.StreamSynchronize(spec_.stream);  // Before it is unloaded.
      return time.status();
    }
    tuning_.candidates[index].microseconds = *time;
    if (tuning_.function == nullptr ||
        *time < tuning_.candidates[tuning_.winner].microseconds) {
      tuning_.winner = index;
      tuning_.function = std::move(function);
    }
    return {};
  }

  const Driver& driver_;
  Client& client_;
  Dispatcher& dispatcher_;
  const TuningSpec& spec_;
  std::vector<std::shared_ptr<Future>> futures_;
  Tuning tuning_;
};

}  // namespace

StatusOr<Tuning> Tune(Client& client, Dispatcher& dispatcher,
                      const TuningSpec& spec) {
  ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  RETURN_IF_ERROR(driver->EnsureContext().status());
  return Tuner(*driver, client, dispatcher, spec).Run();
}

}  // namespace cubind::client
