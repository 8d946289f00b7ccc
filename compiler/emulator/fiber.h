#ifndef CUBIND_COMPILER_EMULATOR_FIBER_H_
#define CUBIND_COMPILER_EMULATOR_FIBER_H_

#include <csetjmp>
#include <functional>
#include <memory>

namespace cubind::emulator {

// A function that runs on a stack of its own and can pause. Destroying a paused
// fiber does not unwind that stack.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);

  // Continues the body until it pauses. A body that has returned starts again.
  void Resume();

  // Called by the body; makes `Resume` return.
  void Pause();

 private:
  [[noreturn]] static void Main(Fiber* fiber);

  std::function<void()> body_;
  std::unique_ptr<char[]> stack_;
  bool started_ = false;
  jmp_buf inside_;
  jmp_buf outside_;
};

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_FIBER_H_
