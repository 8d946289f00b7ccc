// The GPU's two memories, with every access checked.
#ifndef CUBIND_COMPILER_EMULATOR_MEMORY_H_
#define CUBIND_COMPILER_EMULATOR_MEMORY_H_

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/emulator/emulator.h"

namespace cubind::emulator {

struct Access {
  uint64_t address;
  uint64_t size;
  uint64_t alignment;
};

// Returns the host memory behind `access`, which must lie in one buffer.
absl::StatusOr<char*> Locate(std::span<const Buffer> buffers, Access access);

// One block's shared memory. It finds a missing barrier whatever the order of
// the threads, by remembering who has touched each byte since the last one.
class SharedMemory {
 public:
  // Where it starts. Like a GPU's, the address is not null.
  static constexpr uint32_t kAddress = 1024;

  SharedMemory(uint32_t size, std::mt19937_64& random);

  absl::Status Read(int thread, Access access, char* value);
  // Several threads may store one value, as replicas of an element do.
  absl::Status Write(int thread, Access access, const char* value);
  void Barrier() { ++epoch_; }

 private:
  static constexpr int kNobody = -1;
  static constexpr int kSeveral = -2;

  struct History {
    uint64_t epoch = 0;
    int reader = kNobody;
    int writer = kNobody;
  };

  absl::StatusOr<uint64_t> OffsetOf(Access access);
  History& HistoryOf(uint64_t offset);

  std::vector<char> bytes_;
  std::vector<History> histories_;
  uint64_t epoch_ = 0;
};

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_MEMORY_H_
