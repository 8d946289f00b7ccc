// Orders `wgmma` and TMA, which reach shared memory through what PTX calls the
// async proxy, against each other and against ordinary ("generic") accesses.
#ifndef CUBIND_COMPILER_EMULATOR_ASYNC_PROXY_H_
#define CUBIND_COMPILER_EMULATOR_ASYNC_PROXY_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "compiler/emulator/completion.h"
#include "compiler/emulator/emulator.h"

namespace cubind::emulator {

// Asynchronous accesses are made of aligned chunks of this size.
inline constexpr uint64_t kChunkBytes = 16;

// The generic reads, or writes, that the async proxy may not yet see. It sees
// one once its thread has passed a proxy fence, and then a barrier.
class GenericAccesses {
 public:
  GenericAccesses(size_t chunks, size_t threads)
      : chunks_(chunks), threads_(threads) {}

  void Record(int thread, uint32_t chunk, bool needs_fence);
  void Fence(int thread);
  void Barrier();

  // Whether only `issuer` has accessed the chunk since the last barrier.
  bool FollowsBarrier(Lanes issuer, uint32_t chunk) const;
  // Whether each access has had its fence. The issuer's own need no barrier.
  bool FollowsFences(Lanes issuer, uint32_t chunk) const;

 private:
  static constexpr int kSeveral = -1;

  struct Chunk {
    // How often it is in the threads' lists.
    int unseen = 0;
    // The last epoch with an access, and that epoch's thread.
    uint32_t epoch = 0;
    int thread = 0;
  };

  struct ThreadChunks {
    std::vector<uint32_t> unfenced;
    std::vector<bool> is_unfenced;  // By chunk, once there is one.
    std::vector<uint32_t> fenced;   // Since the last barrier.
  };

  std::vector<Chunk> chunks_;
  std::vector<ThreadChunks> threads_;
  uint32_t epoch_ = 1;  // Counts barriers.
};

// Offsets count from the start of shared memory, and each call is about the
// one chunk that holds its offset.
class AsyncProxy {
 public:
  explicit AsyncProxy(const Launch& launch);

  absl::Status GenericRead(int thread, uint64_t offset);
  absl::Status GenericWrite(int thread, uint64_t offset, bool is_copy);
  // By another block of the cluster.
  void RemoteWrite(uint64_t offset) {
    chunks_[offset / kChunkBytes].is_written_remotely = true;
  }

  // The access lasts until `done`.
  absl::Status AsyncRead(Lanes issuer, uint64_t offset, const Completion& done);
  absl::Status AsyncWrite(Lanes issuer, uint64_t offset,
                          const Completion& done);

  // Whether any thread must still count on an asynchronous read.
  bool IsBeingRead(uint64_t offset) const;

  // `fence.proxy.async`.
  void Fence(int thread);
  void Barrier();

 private:
  struct Chunk {
    const Completion* write = nullptr;
    std::vector<const Completion*> reads;
    bool is_written_remotely = false;
  };

  absl::Status CheckWritten(Lanes lanes, uint64_t offset) const;
  absl::Status CheckUnused(Lanes lanes, uint64_t offset) const;

  std::vector<Chunk> chunks_;
  GenericAccesses reads_;
  GenericAccesses writes_;
};

}  // namespace cubind::emulator

#endif  // CUBIND_COMPILER_EMULATOR_ASYNC_PROXY_H_
