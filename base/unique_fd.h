#ifndef CUBIND_BASE_UNIQUE_FD_H_
#define CUBIND_BASE_UNIQUE_FD_H_

#include <unistd.h>

#include <utility>

namespace cubind {

// Owns a file descriptor. A negative one, as from a failed call, is "none".
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~UniqueFd() { reset(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  explicit operator bool() const { return valid(); }

  // Gives up the descriptor without closing it.
  [[nodiscard]] int release() { return std::exchange(fd_, -1); }

  // Closes the descriptor, and owns `fd` instead.
  void reset(int fd = -1) {
    if (valid()) close(fd_);
    fd_ = fd;
  }

 private:
  int fd_ = -1;
};

}  // namespace cubind

#endif  // CUBIND_BASE_UNIQUE_FD_H_
