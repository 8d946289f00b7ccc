#ifndef CUBIND_SERVER_ENGINES_LOCAL_AUTO_ENGINE_H_
#define CUBIND_SERVER_ENGINES_LOCAL_AUTO_ENGINE_H_

#include <atomic>
#include <cstdint>

#include "absl/status/statusor.h"
#include "proto/service.pb.h"
#include "server/common/identity.h"
#include "server/engines/engine.h"
#include "server/engines/local/native_engine.h"
#include "server/engines/local/triton_engine.h"

namespace cubind {

// Uses the native engine where it is known to be as good, and otherwise Triton.
// Only the native compiler can tell that a kernel is of a slower kind. Its
// result is then dropped, which adds about a fifth to Triton's time.
//
// Its results have keys of their own. So a kernel that the native engine
// refuses is tried only once, and what other requests have cached does not
// change which engine answers. After a native failure that may be transient,
// nothing is stored under that key, and the plan's fallback runs. Thread-safe.
class AutoEngine {
 public:
  // The engines must outlive this one.
  AutoEngine(NativeEngine& native, TritonEngine& triton)
      : native_(native), triton_(triton) {}

  absl::StatusOr<Plan> MakePlan(const v1::CompileRequest& request,
                                const Identity& identity);

  // Fills in the counts of fallbacks.
  void Report(v1::StatsResponse& stats) const;

 private:
  absl::StatusOr<CompileResult> Compile(absl::StatusOr<Plan>& native,
                                        Plan& triton, bool prefers_native,
                                        CompileContext& context);

  NativeEngine& native_;
  TritonEngine& triton_;
  std::atomic<uint64_t> unsupported_ = 0;
  std::atomic<uint64_t> unmeasured_ = 0;
  std::atomic<uint64_t> failed_ = 0;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_LOCAL_AUTO_ENGINE_H_
