#ifndef CUBIND_SERVER_COMPILE_NODE_BUDGET_H_
#define CUBIND_SERVER_COMPILE_NODE_BUDGET_H_

#include <cstdint>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/mutex.h"
#include "base/stopwatch.h"
#include "server/compile/fair_queue.h"
#include "server/workers/pool/memory_budget.h"

namespace cubind {

// Divides the node's cores and memory between kernel compiles and builds.
//
// - Builds start in the order of a fair queue. None passes one that waits for
//   cores or for the node's memory, so a large build cannot starve.
// - While both kinds wait, a free core goes to the kind that has fewer.
// - One kernel may always compile, since builds hold their cores for minutes.
// - With no other build running, a build needs only one free core, however
//   large it is.
//
// Thread-safe, but each slot belongs to one thread.
class NodeBudget {
 public:
  struct Options {
    uint32_t cores;
    // For all workers and builds, once a build outside the daemon's cgroup
    // asks.
    uint64_t machine_memory = UINT64_MAX;
    // Compiles that keep every core for longer than this are taken to be stuck,
    // and one build starts beside them.
    absl::Duration longest_compile;
    // A build's slot is released if its thread makes no call for this long, as
    // when it is stuck on a stalled file system.
    absl::Duration longest_absence = absl::Seconds(15);
  };

  struct Demand {
    Requester requester;
    uint32_t cores = 1;
    uint64_t memory = 0;
    // Builds in one cgroup also share `cgroup_memory`.
    uint64_t cgroup = 0;
    uint64_t cgroup_memory = UINT64_MAX;
    // As in another pod. It then takes nothing from the workers' budget, which
    // comes from a limit that does not apply to it.
    bool is_outside_daemons_cgroup = false;
  };

  // One core for a kernel compile.
  class KernelSlot {
   public:
    explicit KernelSlot(NodeBudget& budget);
    KernelSlot(const KernelSlot&) = delete;
    KernelSlot& operator=(const KernelSlot&) = delete;
    ~KernelSlot();

    // Returns whether it has the core. After that, it must not be called again.
    bool Await(absl::Duration timeout);

   private:
    NodeBudget& budget_;
    bool is_held_ = false;
  };

  // A build's place in the queue, and then its cores and memory. At first it
  // asks for nothing.
  class BuildSlot {
   public:
    BuildSlot(NodeBudget& budget, Demand demand);
    BuildSlot(const BuildSlot&) = delete;
    BuildSlot& operator=(const BuildSlot&) = delete;
    ~BuildSlot();

    // Asks for the slot, and returns whether it is held. The request stands
    // after a timeout.
    bool Await(absl::Duration timeout);
    // Gives up the slot or the request, but not the place in the queue.
    void Release();
    // The build does start, so its requester has had a turn.
    void NoteStart();
    // Keeps the slot of a build that is running, or takes it back without
    // waiting. `resident_bytes` is what the build is known to use.
    void Hold(uint64_t resident_bytes);

   private:
    friend class NodeBudget;
    enum class State { kIdle, kWaiting, kHeld };

    NodeBudget& budget_;
    const Demand demand_;
    // The budget's mutex guards the rest.
    State state_ = State::kIdle;
    uint64_t resident_bytes_ = 0;
    Stopwatch since_call_;
    CondVar granted_;
  };

  // `memory` is the workers' budget, and must outlive this.
  NodeBudget(const Options& options, MemoryBudget& memory)
      : options_(options), memory_(memory) {}

  uint32_t cores() const { return options_.cores; }

 private:
  using State = BuildSlot::State;

  // Starts the builds that may start, and wakes the kernels to check.
  void Dispatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetState(BuildSlot& build, State state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsAbsent(const BuildSlot& build) const;

  // Null if none waits. A build whose own cgroup is full is passed over.
  BuildSlot* NextBuild() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool BuildMayStart(const Demand& demand) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool KernelMayStart() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool FitsInMemory(const Demand& demand) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // What is set aside for those of the running builds that count.
  uint64_t MemoryOfBuilds(absl::FunctionRef<bool(const Demand&)> counts) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  const Options options_;
  MemoryBudget& memory_;

  mutable Mutex mutex_;
  CondVar changed_;
  FairQueue<BuildSlot> builds_ ABSL_GUARDED_BY(mutex_){INT64_MAX};
  std::vector<BuildSlot*> running_ ABSL_GUARDED_BY(mutex_);
  uint32_t build_cores_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t kernel_cores_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t waiting_kernels_ ABSL_GUARDED_BY(mutex_) = 0;
  Stopwatch since_kernel_began_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubind

#endif  // CUBIND_SERVER_COMPILE_NODE_BUDGET_H_
