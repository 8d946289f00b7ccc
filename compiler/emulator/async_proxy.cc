#include "compiler/emulator/async_proxy.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace cubind::emulator {
namespace {

template <typename... Parts>
absl::Status ProxyRace(uint64_t offset, const Parts&... why) {
  return absl::FailedPreconditionError(
      absl::StrCat("race on shared byte ", offset, ": ", why...));
}

int FirstThreadOf(Lanes lanes) {
  return lanes.warp * kWarpSize + std::countr_zero(lanes.mask);
}

absl::Status CheckOrdered(const GenericAccesses& accesses, const char* verb,
                          Lanes issuer, uint64_t offset) {
  if (!accesses.FollowsBarrier(issuer, offset / kChunkBytes)) {
    return ProxyRace(offset, "another thread ", verb,
                     " it since the last barrier");
  }
  if (!accesses.FollowsFences(issuer, offset / kChunkBytes)) {
    return ProxyRace(offset, "a thread ", verb,
                     " it, and had no proxy fence before the last barrier");
  }
  return absl::OkStatus();
}

}  // namespace

void GenericAccesses::Record(int thread, uint32_t chunk, bool needs_fence) {
  Chunk& state = chunks_[chunk];
  state.thread =
      state.epoch != epoch_ || state.thread == thread ? thread : kSeveral;
  state.epoch = epoch_;
  ThreadChunks& own = threads_[thread];
  if (own.is_unfenced.empty()) own.is_unfenced.resize(chunks_.size());
  if (!needs_fence || own.is_unfenced[chunk]) return;
  own.is_unfenced[chunk] = true;
  own.unfenced.push_back(chunk);
  ++state.unseen;
}

void GenericAccesses::Fence(int thread) {
  ThreadChunks& own = threads_[thread];
  for (const uint32_t chunk : own.unfenced) {
    own.is_unfenced[chunk] = false;
    own.fenced.push_back(chunk);
  }
  own.unfenced.clear();
}

void GenericAccesses::Barrier() {
  ++epoch_;
  for (ThreadChunks& own : threads_) {
    for (const uint32_t chunk : own.fenced) --chunks_[chunk].unseen;
    own.fenced.clear();
  }
}

bool GenericAccesses::FollowsBarrier(Lanes issuer, uint32_t chunk) const {
  return chunks_[chunk].epoch != epoch_ ||
         (std::has_single_bit(issuer.mask) &&
          chunks_[chunk].thread == FirstThreadOf(issuer));
}

bool GenericAccesses::FollowsFences(Lanes issuer, uint32_t chunk) const {
  const int unseen = chunks_[chunk].unseen;
  return unseen == 0 ||
         (std::has_single_bit(issuer.mask) &&
          unseen == std::ranges::count(threads_[FirstThreadOf(issuer)].fenced,
                                       chunk));
}

AsyncProxy::AsyncProxy(const Launch& launch)
    : chunks_((launch.shared_bytes + kChunkBytes - 1) / kChunkBytes),
      reads_(chunks_.size(), size_t{launch.warps} * kWarpSize),
      writes_(reads_) {}

absl::Status AsyncProxy::GenericRead(int thread, uint64_t offset) {
  reads_.Record(thread, offset / kChunkBytes, /*needs_fence=*/true);
  return CheckWritten(Lanes::Of(thread), offset);
}

absl::Status AsyncProxy::GenericWrite(int thread, uint64_t offset,
                                      bool is_copy) {
  chunks_[offset / kChunkBytes].is_written_remotely = false;
  // See transforms/insert_fences.cc for why `cp.async` needs no fence.
  writes_.Record(thread, offset / kChunkBytes, /*needs_fence=*/!is_copy);
  return CheckUnused(Lanes::Of(thread), offset);
}

absl::Status AsyncProxy::AsyncRead(Lanes issuer, uint64_t offset,
                                   const Completion& done) {
  if (chunks_[offset / kChunkBytes].is_written_remotely) {
    return absl::UnimplementedError("a wgmma reads what another block wrote");
  }
  RETURN_IF_ERROR(CheckWritten(issuer, offset));
  RETURN_IF_ERROR(CheckOrdered(writes_, "wrote", issuer, offset));
  std::vector<const Completion*>& reads = chunks_[offset / kChunkBytes].reads;
  std::erase_if(reads, [&](const Completion* read) {
    return read == &done || read->known_to_all();
  });
  reads.push_back(&done);
  return absl::OkStatus();
}

absl::Status AsyncProxy::AsyncWrite(Lanes issuer, uint64_t offset,
                                    const Completion& done) {
  RETURN_IF_ERROR(CheckUnused(issuer, offset));
  RETURN_IF_ERROR(CheckOrdered(writes_, "wrote", issuer, offset));
  RETURN_IF_ERROR(CheckOrdered(reads_, "read", issuer, offset));
  chunks_[offset / kChunkBytes] = {.write = &done};
  return absl::OkStatus();
}

bool AsyncProxy::IsBeingRead(uint64_t offset) const {
  return !std::ranges::all_of(chunks_[offset / kChunkBytes].reads,
                              &Completion::known_to_all);
}

void AsyncProxy::Fence(int thread) {
  reads_.Fence(thread);
  writes_.Fence(thread);
}

void AsyncProxy::Barrier() {
  reads_.Barrier();
  writes_.Barrier();
}

absl::Status AsyncProxy::CheckWritten(Lanes lanes, uint64_t offset) const {
  const Completion* write = chunks_[offset / kChunkBytes].write;
  if (write == nullptr || write->KnownTo(lanes)) return absl::OkStatus();
  return ProxyRace(offset, "this thread has not waited for a TMA load to it");
}

absl::Status AsyncProxy::CheckUnused(Lanes lanes, uint64_t offset) const {
  for (const Completion* read : chunks_[offset / kChunkBytes].reads) {
    if (read->KnownTo(lanes)) continue;
    return ProxyRace(offset, "a wgmma or a TMA store ",
                     read->known_to_any()
                         ? "read it, and no barrier has followed the wait"
                         : "still reads it");
  }
  return CheckWritten(lanes, offset);
}

}  // namespace cubind::emulator
