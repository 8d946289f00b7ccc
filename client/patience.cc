#include "client/patience.h"

#include <string>

namespace cubind::client {

thread_local const Patience* Patience::current_ = nullptr;

Patience::Patience(Milliseconds timeout)
    : timeout_(timeout),
      deadline_(timeout == Milliseconds(0) ? Clock::time_point::max()
                                           : Clock::now() + timeout) {}

Status Patience::Check() const {
  if (cancelled_) return {CUBIND_ERROR_CANCELLED, "the compile was cancelled"};
  if (Clock::now() < deadline_) return {};
  return {CUBIND_ERROR_DEADLINE,
          "no kernel came within " + std::to_string(timeout_.count()) + " ms"};
}

}  // namespace cubind::client
