#include "server/engines/local/auto_engine.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "nlohmann/json.hpp"
#include "proto/knob_table.h"
#include "server/common/failure.h"
#include "server/common/key_builder.h"
#include "server/engines/request/option_table.h"

namespace cubind {
namespace {

constexpr std::string_view kAutoKeyFormat = "cubind auto key 1";
constexpr std::string_view kFallbackKeyFormat = "cubind auto fallback key 1";

// The only target on which docs/benchmarks.md shows native kernels running as
// fast as Triton's.
constexpr std::string_view kMeasuredArch = "90";
constexpr std::string_view kOtherTarget =
    "native kernels have been measured only on sm_90";

// The request for the native engine, with the options that Triton would use.
v1::CompileRequest ForNativeEngine(v1::CompileRequest request,
                                   const TritonRequest& triton) {
  request.set_engine(v1::ENGINE_NATIVE);
  request.clear_emit();
  request.clear_metadata_json();
  request.clear_options();
  request.clear_knobs();
  if (request.arch().empty()) request.set_arch("sm" + triton.config.arch);
  for (const auto& [name, value] : triton.options.items()) {
    // Leave out options that the native engine does not know, if they are off.
    if (std::ranges::count(OptionTable(), name, &OptionSpec::name) != 0 ||
        !(value.is_null() || value == false)) {
      (*request.mutable_options())[name] = value.dump();
    }
  }
  for (const auto& [name, value] : triton.config.knobs) {
    const bool is_switch = value == "1" || value == "0";
    if (name == kDisableLineInfoKnob && is_switch) {
      request.set_disable_line_info(value == "1");
    } else if (name == kDisablePtxasOptKnob && is_switch) {
      request.set_disable_ptxas_opt(value == "1");
    } else if (!MatchesKnobRole(name, "front-end")) {
      (*request.mutable_knobs())[name] = value;
    }
  }
  return request;
}

// `native` may be null.
std::function<v1::Makeup()> Describe(const char* engine, const Plan& triton,
                                     const Plan* native) {
  return [engine, of_triton = triton.describe,
          of_native = native != nullptr ? native->describe : nullptr] {
    v1::Makeup key_inputs = of_triton();
    auto& facts = *key_inputs.mutable_facts();
    facts["engine"] = engine;
    if (of_native) {
      const v1::Makeup more = of_native();
      facts.insert(more.facts().begin(), more.facts().end());
    }
    return key_inputs;
  };
}

// Marks the metadata, so that a client does not store this binary under a key
// of its own: the native engine may succeed next time.
absl::StatusOr<CompileResult> CompileAfterFailure(Plan& triton,
                                                  CompileContext& context) {
  ASSIGN_OR_RETURN(CompileResult result, triton.compile(context));
  nlohmann::json metadata = nlohmann::json::parse(
      result.kernel.metadata_json(), nullptr, /*allow_exceptions=*/false);
  if (!metadata.is_object()) {
    return Fail(Failure::KIND_INTERNAL, "the worker's metadata is malformed");
  }
  metadata["after_native_failure"] = true;
  result.kernel.set_metadata_json(metadata.dump());
  result.fallback_cause = "the native engine failed on it";
  return result;
}

// The key differs from the Triton engine's, so that an entry under it proves
// that `auto` once had to fall back.
Plan FallbackPlan(const Digest& auto_key, const Plan& native,
                  const std::shared_ptr<Plan>& triton) {
  return {KeyBuilder(kFallbackKeyFormat).Add(auto_key).Finish(),
          [triton](CompileContext& context) {
            return CompileAfterFailure(*triton, context);
          },
          Describe("auto, Triton after a native failure", *triton, &native)};
}

}  // namespace

absl::StatusOr<Plan> AutoEngine::MakePlan(const v1::CompileRequest& request,
                                          const Identity& identity) {
  if (!IsTritonIr(request.kind()) || !triton_.HasTritonFor(request))
    return native_.MakePlan(request, identity);
  ASSIGN_OR_RETURN(TritonEngine::ResolvedRequest resolved,
                   triton_.Resolve(request, identity));
  const bool prefers_native = request.prefer_native();
  v1::CompileRequest native_request;
  absl::StatusOr<Plan> native = Fail(Failure::KIND_UNSUPPORTED, kOtherTarget);
  if (prefers_native || resolved.request.config.arch == kMeasuredArch) {
    native_request = ForNativeEngine(request, resolved.request);
    native = native_.MakePlan(native_request, identity);
  }
  const auto triton =
      std::make_shared<Plan>(triton_.MakePlan(std::move(resolved)));
  Plan plan = {.key = KeyBuilder(kAutoKeyFormat)
                          .Add(native.ok() ? AsBytes(native->key) : "")
                          .Add(triton->key)
                          .Add(prefers_native ? "native" : "auto")
                          .Finish()};
  plan.worker_spec = native.ok() ? native->worker_spec : triton->worker_spec;
  if (native.ok()) {
    plan.describe = Describe("auto, native first", *triton, &*native);
    plan.fallback = std::make_shared<Plan::Fallback>(Plan::Fallback{
        FallbackPlan(plan.key, *native, triton), std::move(native_request)});
  } else {
    plan.describe = Describe("auto, Triton only", *triton, nullptr);
  }
  plan.compile = [this, native = std::move(native), triton,
                  prefers_native](CompileContext& context) mutable {
    return Compile(native, *triton, prefers_native, context);
  };
  return plan;
}

absl::StatusOr<CompileResult> AutoEngine::Compile(absl::StatusOr<Plan>& native,
                                                  Plan& triton,
                                                  bool prefers_native,
                                                  CompileContext& context) {
  absl::StatusOr<CompileResult> first =
      native.ok() ? native->compile(context) : native.status();
  const bool is_slower =
      first.ok() && !prefers_native && !first->kernel.slow_kind().empty();
  if (is_slower) {
    first = Fail(Failure::KIND_UNSUPPORTED,
                 "Triton's code is faster for " + first->kernel.slow_kind());
  }
  const std::optional<Failure> failure = FailureOf(first.status());
  if (!failure) return first;

  const std::string& cause = failure->cause().message();
  if (is_slower || cause == kOtherTarget) {
    ++unmeasured_;
  } else if (!native.ok() || failure->kind() == Failure::KIND_UNSUPPORTED) {
    ++unsupported_;
  } else {
    ++failed_;
  }
  if (native.ok() && MayBeTransient(first.status())) return first;
  ASSIGN_OR_RETURN(CompileResult second, triton.compile(context));
  second.fallback_cause = cause;
  return second;
}

void AutoEngine::Report(v1::StatsResponse& stats) const {
  stats.set_fallbacks_unsupported(unsupported_);
  stats.set_fallbacks_unmeasured(unmeasured_);
  stats.set_fallbacks_failed(failed_);
}

}  // namespace cubind
