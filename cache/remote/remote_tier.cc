#include "cache/remote/remote_tier.h"

#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "cache/remote/directory/directory_bucket.h"
#include "cache/remote/objects/object_store.h"
#include "cache/remote/s3/module.h"
#include "cache/remote/valkey/valkey_store.h"
#include "cache/tiers/memory_tier.h"

namespace cubind::remote {
namespace {

std::unique_ptr<Store> OpenStore(const Options& options) {
  if (options.endpoint.kind == Endpoint::Kind::kS3) {
    return std::make_unique<ObjectStore>(options, OpenS3Bucket(options),
                                         kUsualS3RoundTrip,
                                         /*expires_unused_entries=*/false);
  }
  if (options.endpoint.kind == Endpoint::Kind::kDirectory) {
    return std::make_unique<ObjectStore>(
        options, std::make_shared<DirectoryBucket>(options),
        kUsualDirectoryRoundTrip, /*expires_unused_entries=*/true);
  }
  return std::make_unique<ValkeyStore>(options);
}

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
      store_(OpenStore(options_)),
      health_(options_, store_->traits()),
      waits_(options_.longest_wait),
      writer_(options_, *store_, health_) {}

void RemoteTier::Charge(absl::Duration began, const absl::Status& status,
                        absl::Duration saved) {
  const absl::Duration round_trip = store_->traits().usual_round_trip;
  const bool was_answered = status.ok() || absl::IsDataLoss(status);
  health_.Charge(
      began,
      was_answered ? round_trip + saved : CircuitBreaker::kCreditForError,
      running_gets_.load() * (round_trip + CircuitBreaker::kCreditForEntry));
}

absl::StatusOr<KeyState> RemoteTier::Ask(
    const CacheKey& key, absl::FunctionRef<absl::StatusOr<KeyState>()> call) {
  if (health_.is_bypassed()) return absl::UnavailableError("it is bypassed");
  const absl::Duration began = health_.Now();
  absl::StatusOr<KeyState> state = call();
  const bool is_hit = health_.Note(key, state.status()) && state->entry;
  if (is_hit) NoteUse(key);
  // Waiting for another machine is not charged, since the request would spend
  // that time waiting anyway.
  if (state.ok() &&
      (state->was_contended || (!is_hit && waits_.Contains(key)))) {
    return state;
  }
  Charge(began, state.status(),
         is_hit ? CircuitBreaker::kCreditForEntry + TransferTime(*state->entry)
                : absl::ZeroDuration());
  return state;
}

absl::StatusOr<EntryPtr> RemoteTier::Get(const CacheKey& key) {
  absl::StatusOr<KeyState> state = Ask(key, [&] {
    ++running_gets_;
    absl::StatusOr<KeyState> read = store_->Read(key);
    --running_gets_;
    return read;
  });
  // A damaged entry is deleted. Otherwise nobody could take the key's lease,
  // and every machine would make the entry.
  if (absl::IsDataLoss(state.status()) && !options_.is_read_only) {
    Ask(key, [&]() -> absl::StatusOr<KeyState> {
      RETURN_IF_ERROR(store_->Discard(key).status());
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
  return Write(key, entry, IfPresent::kKeep,
               [&] { return store_->Write(key, entry, Urgency::kJobWaits); });
}

absl::Status RemoteTier::Replace(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return ReadOnlyError();
  CancelUploads(key);
  const auto overwrite = [&]() -> absl::StatusOr<EntryPtr> {
    RETURN_IF_ERROR(store_->Overwrite(key, *entry, Urgency::kJobWaits));
    return entry;
  };
  return Write(key, entry, IfPresent::kReplace, overwrite).status();
}

absl::StatusOr<EntryPtr> RemoteTier::Write(
    const CacheKey& key, const EntryPtr& entry, IfPresent if_present,
    absl::FunctionRef<absl::StatusOr<EntryPtr>()> call) {
  absl::StatusOr<EntryPtr> winner = absl::UnavailableError("it is bypassed");
  if (!health_.is_bypassed()) {
    const absl::Duration began = health_.Now();
    winner = call();
    if (health_.Note(key, winner.status())) writer_.NoteWritten(key);
    absl::Duration saved = TransferTime(*entry);
    // An earlier entry may have taken a second call to fetch.
    if (winner.ok() && *winner != entry) {
      saved += store_->traits().usual_round_trip + TransferTime(**winner);
      NoteUse(key);
    }
    Charge(began, winner.status(), saved);
  }
  if (IsTransient(winner.status())) writer_.Upload(key, entry, if_present);
  return winner;
}

absl::StatusOr<bool> RemoteTier::Remove(const CacheKey& key) {
  if (options_.is_read_only) {
    ASSIGN_OR_RETURN(const KeyState state, store_->Read(key));
    if (state.entry) return ReadOnlyError();
    return false;
  }
  const bool was_waiting = CancelUploads(key);
  ASSIGN_OR_RETURN(const bool was_stored, store_->Discard(key));
  return was_waiting || was_stored;
}

absl::Status RemoteTier::ForEach(std::string_view key_prefix,
                                 EntryVisitor visit) {
  for (const auto& [key, entry] : writer_.WaitingUploads()) {
    if (ToHex(key).starts_with(key_prefix)) RETURN_IF_ERROR(visit(key, *entry));
  }
  return store_->ForEach(key_prefix, visit);
}

bool RemoteTier::CancelUploads(const CacheKey& key) {
  return writer_.CancelUploads(key);
}

absl::StatusOr<KeyState> RemoteTier::ReadOrTake(const CacheKey& key,
                                                const std::string& lease) {
  // A waiter reads first, which costs the server less than Take does.
  if (options_.is_read_only || waits_.Contains(key)) {
    absl::StatusOr<KeyState> seen =
        Ask(key, [&] { return store_->ReadLease(key); });
    // A holder writes before it releases, so this order misses no entry.
    if (seen.ok() && store_->traits().keeps_leases_apart) {
      ASSIGN_OR_RETURN(EntryPtr entry, Get(key));
      if (entry) return KeyState{std::move(entry)};
    }
    if (options_.is_read_only || !IsVacant(seen)) return seen;
  }
  return Ask(key, [&] { return store_->Take(key, lease); });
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
  std::unique_ptr<Lease> lease = state.lease == ours
                                     ? writer_.KeepAlive(key, std::move(ours))
                                     : std::make_unique<Lease>();
  // An earlier holder may have finished since the caller looked.
  if (!state.lease.empty() && store_->traits().keeps_leases_apart) {
    state.entry = Get(key).value_or(nullptr);
  }
  if (state.entry) return {std::move(state.entry)};
  return {.lease = std::move(lease)};
}

bool RemoteTier::IsBackingOff(const CacheKey& key) const {
  return waits_.IsBackingOff(key, health_.Now());
}

void RemoteTier::PutLater(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return;
  writer_.Upload(key, std::move(entry), IfPresent::kKeep);
}

void RemoteTier::ReplaceLater(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return;
  writer_.Upload(key, std::move(entry), IfPresent::kReplace);
}

absl::StatusOr<EntryPtr> RemoteTier::GetAhead(const CacheKey& key) {
  if (health_.is_bypassed()) return absl::UnavailableError("it is bypassed");
  ASSIGN_OR_RETURN(KeyState state, store_->Read(key));
  // The call's time is free, but the hit is credited. That pays for the job's
  // misses on a distant tier, as it would if the job had made the call.
  if (state.entry) {
    Charge(health_.Now(), absl::OkStatus(), CircuitBreaker::kCreditForEntry);
  }
  return std::move(state.entry);
}

absl::StatusOr<bool> RemoteTier::Upload(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) return ReadOnlyError();
  const absl::StatusOr<EntryPtr> winner =
      store_->Write(key, entry, Urgency::kBackground);
  if (!health_.Note(key, winner.status())) return winner.status();
  *winner == entry ? writer_.NoteWritten(key) : NoteUse(key);
  return *winner == entry;
}

void RemoteTier::NoteUse(const CacheKey& key) {
  if (!options_.is_read_only) writer_.NoteUse(key);
}

RemoteTier::Stats RemoteTier::stats() const {
  return {.errors = health_.errors(),
          .refusals = health_.refusals(),
          .uploads = writer_.uploads(),
          .backlog = writer_.backlog(),
          .bytes_sent = store_->bytes_sent(),
          .bytes_received = store_->bytes_received(),
          .is_bypassed = health_.is_bypassed()};
}

RemoteTier::Diagnosis RemoteTier::Examine() {
  const CacheKey key = Sha256Of(Store::NewLease());
  const auto probe = [&] {
    const absl::Status status = store_->Probe(key);
    return absl::IsPermissionDenied(status) ? absl::OkStatus() : status;
  };
  // The first probe is not timed, since it may have to connect.
  if (absl::Status status = probe(); !status.ok()) return {status};
  const Stopwatch time;
  if (absl::Status status = probe(); !status.ok()) return {status};
  Diagnosis diagnosis = {time.Elapsed()};
  if (!options_.is_read_only) diagnosis.leasing = store_->TryLeasing(key);
  diagnosis.eviction_policy = store_->EvictionPolicy(key);
  return diagnosis;
}

}  // namespace cubind::remote
