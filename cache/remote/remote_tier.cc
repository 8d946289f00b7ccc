#include "cache/remote/remote_tier.h"

#include <memory>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "cache/tiers/memory_tier.h"

namespace cubind::remote {
namespace {

bool IsVacant(const absl::StatusOr<KeyState>& state) {
  return state.ok() && !state->entry && state->lease.empty();
}

absl::Duration TransferTime(const Entry& entry) {
  return remote::TransferTime(MemoryTier::Charge(entry));
}

absl::Status ReadOnlyError() {
  return absl::PermissionDeniedError("this node may only read it");
}

}  // namespace

RemoteTier::RemoteTier(Options options)
    : options_(std::move(options)),
      store_(options_),
      health_(options_),
      waits_(options_.longest_wait),
      writer_(options_, store_, health_) {}

absl::StatusOr<KeyState> RemoteTier::Ask(
    const CacheKey& key, absl::FunctionRef<absl::StatusOr<KeyState>()> call) {
  if (health_.is_bypassed()) return absl::UnavailableError("it is bypassed");
  const absl::Duration began = health_.Now();
  absl::StatusOr<KeyState> state = call();
  if (health_.Note(key, state.status()) && state->entry) {
    health_.Charge(
        began, CircuitBreaker::kCreditForEntry + TransferTime(*state->entry));
  } else if (!state.ok() || !waits_.Contains(key)) {
    // Polls of another machine's lease are not charged, since the request would
    // spend that time waiting anyway.
    health_.Charge(began, CircuitBreaker::kCreditForAnswer);
  }
  return state;
}

absl::StatusOr<EntryPtr> RemoteTier::Get(const CacheKey& key) {
  absl::StatusOr<KeyState> state = Ask(key, [&] { return store_.Read(key); });
  // A damaged entry is deleted. Otherwise nobody could take the key's lease,
  // and every machine would make the entry.
  if (absl::IsDataLoss(state.status()) && !options_.is_read_only) {
    Ask(key, [&]() -> absl::StatusOr<KeyState> {
      RETURN_IF_ERROR(store_.Discard(key).status());
      return KeyState();
    }).IgnoreError();
  }
  RETURN_IF_ERROR(state.status());
  return std::move(state->entry);
}

absl::StatusOr<EntryPtr> RemoteTier::Put(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) {
    ASSIGN_OR_RETURN(EntryPtr first, Get(key));
    return first ? first : entry;
  }
  absl::StatusOr<EntryPtr> winner;
  RETURN_IF_ERROR(Write(key, entry, IfPresent::kKeep, [&] {
    winner = store_.Write(key, entry);
    return winner.status();
  }));
  return winner;
}

absl::Status RemoteTier::Replace(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return ReadOnlyError();
  CancelUploads(key);
  return Write(key, entry, IfPresent::kReplace,
               [&] { return store_.Overwrite(key, *entry); });
}

absl::Status RemoteTier::Write(const CacheKey& key, EntryPtr entry,
                               IfPresent if_present,
                               absl::FunctionRef<absl::Status()> call) {
  absl::Status status = absl::UnavailableError("it is bypassed");
  if (!health_.is_bypassed()) {
    const absl::Duration began = health_.Now();
    status = call();
    if (health_.Note(key, status)) writer_.NoteWritten(key);
    health_.Charge(began,
                   CircuitBreaker::kCreditForAnswer + TransferTime(*entry));
  }
  if (IsTransient(status)) writer_.Upload(key, std::move(entry), if_present);
  return status;
}

absl::StatusOr<bool> RemoteTier::Remove(const CacheKey& key) {
  if (options_.is_read_only) {
    ASSIGN_OR_RETURN(const KeyState state, store_.Read(key));
    if (state.entry) return ReadOnlyError();
    return false;
  }
  const bool was_waiting = CancelUploads(key);
  ASSIGN_OR_RETURN(const bool was_stored, store_.Discard(key));
  return was_waiting || was_stored;
}

absl::Status RemoteTier::ForEach(std::string_view key_prefix,
                                 EntryVisitor visit) {
  for (const auto& [key, entry] : writer_.WaitingUploads()) {
    if (ToHex(key).starts_with(key_prefix)) RETURN_IF_ERROR(visit(key, *entry));
  }
  return store_.ForEach(key_prefix, visit);
}

bool RemoteTier::CancelUploads(const CacheKey& key) {
  return writer_.CancelUploads(key);
}

absl::StatusOr<KeyState> RemoteTier::ReadOrTake(const CacheKey& key,
                                                const std::string& lease) {
  // A waiter reads first, which takes one command where Take needs two.
  if (options_.is_read_only || waits_.Contains(key)) {
    absl::StatusOr<KeyState> seen = Ask(key, [&] { return store_.Read(key); });
    if (options_.is_read_only || !IsVacant(seen)) return seen;
  }
  return Ask(key, [&] { return store_.Take(key, lease); });
}

SharedTier::EntryOrLease RemoteTier::FindOrLease(const CacheKey& key,
                                                 absl::Duration longest_work) {
  std::string ours = Store::NewLease();
  KeyState state = ReadOrTake(key, ours).value_or(KeyState());
  if (!state.lease.empty() && state.lease != ours &&
      waits_.WaitFor(key, state.lease, health_.Now(), longest_work)) {
    return {};
  }
  waits_.Forget(key);
  if (state.entry) return {std::move(state.entry)};
  return {.lease = state.lease == ours ? writer_.KeepAlive(key, std::move(ours))
                                       : std::make_unique<Lease>()};
}

bool RemoteTier::IsBackingOff(const CacheKey& key) const {
  return waits_.IsBackingOff(key, health_.Now());
}

void RemoteTier::PutLater(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return;
  writer_.Upload(key, std::move(entry), IfPresent::kKeep);
}

RemoteTier::Stats RemoteTier::stats() const {
  return {.errors = health_.errors(),
          .refusals = health_.refusals(),
          .uploads = writer_.uploads(),
          .backlog = writer_.backlog(),
          .bytes_sent = store_.bytes_sent(),
          .bytes_received = store_.bytes_received(),
          .is_bypassed = health_.is_bypassed()};
}

RemoteTier::Diagnosis RemoteTier::Examine() {
  const std::string lease = Store::NewLease();
  const CacheKey key = Sha256Of(lease);
  // The first probe is not timed, since it may have to connect.
  if (absl::Status status = store_.Probe(key); !status.ok()) return {status};
  const Stopwatch time;
  if (absl::Status status = store_.Probe(key); !status.ok()) return {status};
  Diagnosis diagnosis = {time.Elapsed()};

  if (!options_.is_read_only) {
    diagnosis.leasing = store_.Take(key, lease).status();
    diagnosis.leasing.Update(store_.Release(key, lease));
  }
  const std::string info = store_.MemoryInfo(key).value_or("");
  for (std::string_view line : absl::StrSplit(info, "\r\n")) {
    if (absl::ConsumePrefix(&line, "maxmemory_policy:")) {
      diagnosis.eviction_policy = line;
    }
  }
  return diagnosis;
}

}  // namespace cubind::remote
