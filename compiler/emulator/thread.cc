#include "compiler/emulator/thread.h"

namespace cubind::emulator {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kMaxIterations = 1 << 16;

thread_local Thread* running = nullptr;

}  // namespace

Thread::Thread(int id, Kernel kernel)
    : id_(id), fiber_([this, kernel] {
        iterations_ = 0;
        kernel(block_->launch.arguments.data());
        state_ = State::kExited;
        site_ = nullptr;
      }) {}

void Thread::Execute(const Site* site, uint64_t* operands) {
  Thread& thread = *running;
  thread.site_ = site;
  thread.failure_ = site->behavior(thread, operands);
  if (!thread.failure_.ok()) thread.Stop(State::kFailed);
}

void Thread::Resume(Block& block, const WarpValues& exchanged) {
  block_ = &block;
  exchanged_ = &exchanged;
  running = this;
  fiber_.Resume();
}

absl::StatusOr<char*> Thread::Touch(Access access) {
  block_->sectors.emplace(site_, id_ / kWarpSize,
                          access.address / kSectorBytes);
  return Locate(block_->launch.buffers, access);
}

const WarpValues& Thread::Exchange(const Offer& offer) {
  offered_ = offer;
  Stop(State::kAtExchange);
  return *exchanged_;
}

absl::Status Thread::CountIteration() {
  return ++iterations_ <= kMaxIterations
             ? absl::OkStatus()
             : absl::DeadlineExceededError("the loop does not end");
}

void Thread::Stop(State state) {
  state_ = state;
  fiber_.Pause();
}

}  // namespace cubind::emulator
