#include "cache/remote/remote_tier.h"

#include <memory>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "cache/memory_tier.h"

namespace cubind::remote {
namespace {

bool IsVacant(const absl::StatusOr<Holding>& holding) {
  return holding.ok() && !holding->entry && holding->lease.empty();
}

absl::Duration TimeToCarry(const Entry& entry) {
  return remote::TimeToCarry(MemoryTier::Charge(entry));
}

}  // namespace

RemoteTier::RemoteTier(Options options)
    : options_(std::move(options)),
      store_(options_),
      health_(options_),
      watches_(options_.longest_wait),
      courier_(options_, store_, health_) {}

absl::StatusOr<Holding> RemoteTier::Ask(
    const CacheKey& key, absl::FunctionRef<absl::StatusOr<Holding>()> call) {
  if (health_.is_bypassed()) return absl::UnavailableError("it is bypassed");
  const absl::Duration began = health_.Now();
  absl::StatusOr<Holding> holding = call();
  if (health_.Note(key, holding.status()) && holding->entry) {
    health_.Charge(began,
                   Breaker::kWorthOfEntry + TimeToCarry(*holding->entry));
  } else if (!holding.ok() || !watches_.Contains(key)) {
    // Looks at another's lease are free: that time would be spent waiting.
    health_.Charge(began, Breaker::kWorthOfAnswer);
  }
  return holding;
}

absl::StatusOr<EntryPtr> RemoteTier::Get(const CacheKey& key) {
  absl::StatusOr<Holding> holding = Ask(key, [&] { return store_.Read(key); });
  // Or nobody could take its lease, and every machine would make it.
  if (absl::IsDataLoss(holding.status()) && !options_.is_read_only) {
    Ask(key, [&]() -> absl::StatusOr<Holding> {
      RETURN_IF_ERROR(store_.Discard(key));
      return Holding();
    }).IgnoreError();
  }
  RETURN_IF_ERROR(holding.status());
  return std::move(holding->entry);
}

absl::StatusOr<EntryPtr> RemoteTier::Put(const CacheKey& key, EntryPtr entry) {
  if (options_.is_read_only) {
    ASSIGN_OR_RETURN(EntryPtr first, Get(key));
    return first ? first : entry;
  }
  absl::StatusOr<EntryPtr> winner = absl::UnavailableError("it is bypassed");
  if (!health_.is_bypassed()) {
    const absl::Duration began = health_.Now();
    winner = store_.Write(key, entry);
    if (health_.Note(key, winner.status())) courier_.NoteWritten(key);
    health_.Charge(began, Breaker::kWorthOfAnswer + TimeToCarry(*entry));
  }
  if (absl::IsUnavailable(winner.status())) PutLater(key, std::move(entry));
  return winner;
}

absl::StatusOr<Holding> RemoteTier::ReadOrTake(const CacheKey& key,
                                               const std::string& lease) {
  // A waiter's look is one command, not two.
  if (options_.is_read_only || watches_.Contains(key)) {
    absl::StatusOr<Holding> seen = Ask(key, [&] { return store_.Read(key); });
    if (options_.is_read_only || !IsVacant(seen)) return seen;
  }
  return Ask(key, [&] { return store_.Take(key, lease); });
}

SharedTier::Offer RemoteTier::FindOrLease(const CacheKey& key) {
  std::string ours = Store::NewLease();
  Holding holding = ReadOrTake(key, ours).value_or(Holding());
  if (!holding.lease.empty() && holding.lease != ours &&
      watches_.WaitFor(key, holding.lease, health_.Now())) {
    return {};
  }
  watches_.Forget(key);
  if (holding.entry) return {std::move(holding.entry)};
  return {.lease = holding.lease == ours ? courier_.Keep(key, std::move(ours))
                                         : std::make_unique<Lease>()};
}

bool RemoteTier::IsTooSoonToAsk(const CacheKey& key) const {
  return watches_.IsTooSoon(key, health_.Now());
}

void RemoteTier::PutLater(const CacheKey& key, EntryPtr entry) {
  if (!options_.is_read_only) courier_.Upload(key, std::move(entry));
}

RemoteTier::Stats RemoteTier::stats() const {
  return {.errors = health_.errors(),
          .refusals = health_.refusals(),
          .uploads = courier_.uploads(),
          .backlog = courier_.backlog(),
          .bytes_sent = store_.bytes_sent(),
          .bytes_received = store_.bytes_received(),
          .is_bypassed = health_.is_bypassed()};
}

RemoteTier::Checkup RemoteTier::Examine() {
  const std::string lease = Store::NewLease();
  const CacheKey key = Sha256Of(lease);
  // The first may have to connect.
  if (absl::Status status = store_.Probe(key); !status.ok()) return {status};
  const Stopwatch time;
  if (absl::Status status = store_.Probe(key); !status.ok()) return {status};
  Checkup checkup = {time.Elapsed()};

  if (!options_.is_read_only) {
    checkup.leasing = store_.Take(key, lease).status();
    checkup.leasing.Update(store_.Release(key, lease));
  }
  const std::string info = store_.MemoryInfo(key).value_or("");
  for (std::string_view line : absl::StrSplit(info, "\r\n")) {
    if (absl::ConsumePrefix(&line, "maxmemory_policy:")) {
      checkup.eviction_policy = line;
    }
  }
  return checkup;
}

}  // namespace cubind::remote
