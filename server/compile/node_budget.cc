#include "server/compile/node_budget.h"

#include <algorithm>
#include <utility>

namespace cubind {

NodeBudget::KernelSlot::KernelSlot(NodeBudget& budget) : budget_(budget) {
  MutexLock lock(budget_.mutex_);
  ++budget_.waiting_kernels_;
}

NodeBudget::KernelSlot::~KernelSlot() {
  MutexLock lock(budget_.mutex_);
  --(is_held_ ? budget_.kernel_cores_ : budget_.waiting_kernels_);
  budget_.Dispatch();
}

bool NodeBudget::KernelSlot::Await(absl::Duration timeout) {
  MutexLock lock(budget_.mutex_);
  if (!budget_.KernelMayStart()) budget_.changed_.Wait(budget_.mutex_, timeout);
  if (!budget_.KernelMayStart()) return false;
  is_held_ = true;
  --budget_.waiting_kernels_;
  ++budget_.kernel_cores_;
  budget_.since_kernel_began_ = Stopwatch();
  budget_.Dispatch();
  return true;
}

NodeBudget::BuildSlot::BuildSlot(NodeBudget& budget, Demand demand)
    : budget_(budget), demand_(std::move(demand)) {
  MutexLock lock(budget_.mutex_);
  budget_.builds_.Add(this, demand_.requester, /*weight=*/1);
}

NodeBudget::BuildSlot::~BuildSlot() {
  Release();
  MutexLock lock(budget_.mutex_);
  budget_.builds_.Remove(this);
}

bool NodeBudget::BuildSlot::Await(absl::Duration timeout) {
  MutexLock lock(budget_.mutex_);
  since_call_ = Stopwatch();
  if (state_ == State::kIdle) budget_.SetState(*this, State::kWaiting);
  budget_.Dispatch();
  return granted_.Wait(budget_.mutex_, timeout,
                       [this] { return state_ == State::kHeld; });
}

void NodeBudget::BuildSlot::Release() {
  MutexLock lock(budget_.mutex_);
  if (state_ == State::kIdle) return;
  budget_.SetState(*this, State::kIdle);
  budget_.Dispatch();
}

void NodeBudget::BuildSlot::NoteStart() {
  MutexLock lock(budget_.mutex_);
  budget_.builds_.NoteServed(this);
}

void NodeBudget::BuildSlot::Hold(uint64_t resident_bytes) {
  MutexLock lock(budget_.mutex_);
  since_call_ = Stopwatch();
  resident_bytes_ = resident_bytes;
  budget_.SetState(*this, State::kHeld);
  budget_.Dispatch();
}

void NodeBudget::Dispatch() {
  for (size_t i = running_.size(); i-- > 0;) {
    if (IsAbsent(*running_[i])) SetState(*running_[i], State::kIdle);
  }
  while (BuildSlot* next = NextBuild()) {
    if (!BuildMayStart(next->demand_)) break;
    SetState(*next, State::kHeld);
    next->granted_.NotifyOne();
  }
  // Workers make room only for memory that builds really use. For an estimate,
  // the daemon would end idle workers that there is room for.
  uint64_t resident_bytes = 0;
  for (const BuildSlot* build : running_) {
    if (!build->demand_.is_outside_daemons_cgroup)
      resident_bytes += build->resident_bytes_;
  }
  memory_.SetUsedByBuilds(resident_bytes);
  changed_.NotifyAll();
}

void NodeBudget::SetState(BuildSlot& build, State state) {
  if (std::exchange(build.state_, state) == State::kHeld) {
    std::erase(running_, &build);
    build_cores_ -= build.demand_.cores;
  }
  if (state == State::kHeld) {
    running_.push_back(&build);
    build_cores_ += build.demand_.cores;
  }
}

bool NodeBudget::IsAbsent(const BuildSlot& build) const {
  return build.since_call_.Elapsed() > options_.longest_absence;
}

NodeBudget::BuildSlot* NodeBudget::NextBuild() const {
  return builds_.Peek(
      [this](const BuildSlot& build) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
        if (build.state_ != State::kWaiting || IsAbsent(build)) return false;
        const Demand& demand = build.demand_;
        const uint64_t used = MemoryOfBuilds(
            [&](const Demand& other) { return other.cgroup == demand.cgroup; });
        return used == 0 || used + demand.memory <= demand.cgroup_memory;
      });
}

bool NodeBudget::BuildMayStart(const Demand& demand) const {
  if (running_.empty()) {
    return kernel_cores_ < options_.cores ||
           since_kernel_began_.Elapsed() > options_.longest_compile;
  }
  if (waiting_kernels_ > 0 && kernel_cores_ < build_cores_) return false;
  return kernel_cores_ + build_cores_ + demand.cores <= options_.cores &&
         FitsInMemory(demand);
}

bool NodeBudget::KernelMayStart() const {
  if (kernel_cores_ == 0) return true;
  if (kernel_cores_ + build_cores_ >= options_.cores) return false;
  if (kernel_cores_ < build_cores_) return true;
  // The free cores are kept for a build that lacks only more of them.
  const BuildSlot* next = NextBuild();
  return next == nullptr || !FitsInMemory(next->demand_) ||
         build_cores_ + next->demand_.cores >= options_.cores;
}

bool NodeBudget::FitsInMemory(const Demand& demand) const {
  const bool is_outside = demand.is_outside_daemons_cgroup;
  const uint64_t builds = MemoryOfBuilds([&](const Demand& other) {
    return is_outside || !other.is_outside_daemons_cgroup;
  });
  return memory_.Reserved() + builds + demand.memory <=
         (is_outside ? options_.machine_memory : memory_.size());
}

uint64_t NodeBudget::MemoryOfBuilds(
    absl::FunctionRef<bool(const Demand&)> counts) const {
  uint64_t bytes = 0;
  for (const BuildSlot* build : running_) {
    if (counts(build->demand_))
      bytes += std::max(build->demand_.memory, build->resident_bytes_);
  }
  return bytes;
}

}  // namespace cubind
