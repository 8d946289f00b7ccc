// A ucontext only enters the new stack. Every later switch is a _longjmp, which
// unlike swapcontext makes no system call.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks.

#include "compiler/emulator/fiber.h"

#include <ucontext.h>

#include <utility>

namespace cubind::emulator {
namespace {

// Unoptimized code gives every value its own slot.
constexpr size_t kStackBytes = size_t{1} << 20;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      stack_(std::make_unique_for_overwrite<char[]>(kStackBytes)) {}

void Fiber::Resume() {
  if (_setjmp(outside_) != 0) return;
  if (std::exchange(started_, true)) _longjmp(inside_, 1);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack_.get(), .ss_size = kStackBytes};
  context.uc_link = nullptr;
  makecontext(&context, reinterpret_cast<void (*)()>(&Main), 1, this);
  setcontext(&context);
}

void Fiber::Pause() {
  if (_setjmp(inside_) == 0) _longjmp(outside_, 1);
}

void Fiber::Main(Fiber* fiber) {
  while (true) {
    fiber->body_();
    fiber->Pause();
  }
}

}  // namespace cubind::emulator
