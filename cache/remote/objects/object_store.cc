#include "cache/remote/objects/object_store.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/parallel.h"
#include "base/status_macros.h"
#include "cache/format/entry_format.h"

namespace cubind::remote {
namespace {

using Outcome = Bucket::Outcome;
using ConditionKind = Bucket::Condition::Kind;

// This leaves room for an S3 server's error message.
constexpr size_t kMaxLeaseBytes = 64 << 10;
constexpr int kMaxWriteTries = 3;
// Added to the timeout of calls that no job waits for. A listing is slow, and a
// write may have to queue behind other machines' writes.
constexpr absl::Duration kBackgroundTimeout = absl::Seconds(7);
// How long a lease's write may go on after its caller has stopped waiting.
constexpr absl::Duration kLateLeaseLimit = absl::Minutes(1);
// ForEach reads this many entries at once, unless they are too large together.
constexpr size_t kMaxBatchEntries = 32;
constexpr uint64_t kMaxBatchBytes = 64 << 20;

// A lease's object has three lines: the lease, its timeout in milliseconds, and
// a number that changes with each renewal.
struct LeaseFields {
  std::string lease;
  std::optional<absl::Duration> timeout;
};

LeaseFields ParseLease(std::string_view bytes) {
  const std::vector<std::string_view> lines = absl::StrSplit(bytes, '\n');
  int64_t milliseconds = 0;
  if (lines.size() < 3 || !bytes.starts_with(kLeaseMark) ||
      !absl::SimpleAtoi(lines[1], &milliseconds)) {
    return {"damaged"};
  }
  return {std::string(lines[0]), absl::Milliseconds(milliseconds)};
}

absl::Duration ExtraTimeout(Urgency urgency) {
  return urgency == Urgency::kBackground ? kBackgroundTimeout
                                         : absl::ZeroDuration();
}

// Gives "SHARD/KEY" for a whole key, and the start of that for a key's start.
std::string WithShard(std::string_view hex) {
  if (hex.size() < 2) return std::string(hex);
  return absl::StrCat(hex.substr(0, 2), "/", hex);
}

}  // namespace

ObjectStore::ObjectStore(const Options& options, std::shared_ptr<Bucket> bucket,
                         absl::Duration usual_round_trip,
                         bool expires_unused_entries)
    : Store(options,
            {.usual_round_trip = usual_round_trip,
             // The call that spends the budget may add a whole timeout to it.
             .budget = options.timeout / 2,
             .max_entry_bytes = kMaxEncodedBytes + sizeof(Digest),
             .max_queued_bytes = uint64_t{512} << 20,
             .writers = 8,
             .flush_time = absl::Seconds(3),
             .keeps_leases_apart = true,
             .expires_unused_entries = expires_unused_entries}),
      bucket_(std::move(bucket)),
      top_(absl::StrCat("cubind-", kFormatVersion, "-", Namespace(), "/")),
      lease_timeout_(options.lease_timeout),
      on_error_(options.on_error),
      runner_(options.timeout) {}

std::string ObjectStore::NameOf(const CacheKey& key,
                                std::string_view suffix) const {
  return absl::StrCat(top_, WithShard(ToHex(key)), suffix);
}

absl::StatusOr<KeyState> ObjectStore::Read(const CacheKey& key) {
  return ReadEntry(key, Urgency::kJobWaits);
}

absl::StatusOr<KeyState> ObjectStore::ReadEntry(const CacheKey& key,
                                                Urgency urgency) {
  const std::string name = NameOf(key, kEntrySuffix);
  ASSIGN_OR_RETURN(const Found found,
                   Find(name, traits().max_entry_bytes, ExtraTimeout(urgency)));
  if (!found) return KeyState();
  return Decode(key, name, found->bytes);
}

absl::StatusOr<KeyState> ObjectStore::ReadLease(const CacheKey& key) {
  ASSIGN_OR_RETURN(const Found found,
                   Find(NameOf(key, kLeaseSuffix), kMaxLeaseBytes));
  if (!found) {
    expiry_.Forget(key);
    return KeyState();
  }
  LeaseFields fields = ParseLease(found->bytes);
  if (expiry_.Observe(key, found->version,
                      fields.timeout.value_or(lease_timeout_),
                      clock_.Elapsed())) {
    return KeyState();
  }
  return KeyState{.lease = std::move(fields.lease)};
}

// Of the waiters that find a lease expired, only one can replace its version.
absl::StatusOr<KeyState> ObjectStore::Take(const CacheKey& key,
                                           std::string_view lease) {
  Bucket::Condition condition = {ConditionKind::kIsAbsent};
  if (std::optional<std::string> expired = expiry_.Forget(key)) {
    condition = {ConditionKind::kHasVersion, *std::move(expired)};
  }
  // Some stores make writes of one name that come together wait for seconds.
  // So while this one waits, reads look in turn for the winner and its entry.
  absl::StatusOr<KeyState> seen = KeyState();
  const auto is_decided = [&] {
    return !seen.ok() || seen->entry ||
           (!seen->lease.empty() && seen->lease != lease);
  };
  int checks = 0;
  const auto check = [&] {
    seen = ++checks % 2 == 1 ? ReadLease(key) : Read(key);
    return is_decided();
  };
  const absl::StatusOr<Outcome> outcome = runner_.Run(
      {.is_needless = check},
      [bucket = bucket_, name = NameOf(key, kLeaseSuffix),
       bytes = EncodeLease(lease), condition](Progress& progress) {
        // The server may make the write even if it is broken off. So it is left
        // to end, and a lease that came too late is deleted.
        Progress late(kLateLeaseLimit);
        absl::StatusOr<Outcome> put =
            bucket->Put(name, *bytes, condition, late);
        if (put.ok() && *put == Outcome::kStored && progress.is_abandoned()) {
          bucket->Delete(name, late).IgnoreError();
        }
        return put;
      });
  if (!outcome.ok() && is_decided()) {
    if (seen.ok()) seen->was_contended = true;
    return seen;
  }
  RETURN_IF_ERROR(outcome.status());
  if (*outcome == Outcome::kStored)
    return KeyState{.lease = std::string(lease)};
  return KeyState{.lease = std::string(kUnreadLease), .was_contended = true};
}

// The version is read and not remembered, because a renewal that timed out may
// have been made after all.
absl::Status ObjectStore::Renew(const CacheKey& key, std::string_view lease) {
  ASSIGN_OR_RETURN(const Found own, FindOwn(key, lease));
  if (!own) return absl::OkStatus();
  return Put(NameOf(key, kLeaseSuffix), EncodeLease(lease),
             {ConditionKind::kHasVersion, own->version}, kBackgroundTimeout)
      .status();
}

// Few stores have a conditional delete. If the lease changes hands between the
// two calls, the worst result is a second compile.
absl::Status ObjectStore::Release(const CacheKey& key, std::string_view lease) {
  ASSIGN_OR_RETURN(const Found own, FindOwn(key, lease));
  return own ? Delete(NameOf(key, kLeaseSuffix), kBackgroundTimeout)
             : absl::OkStatus();
}

absl::StatusOr<EntryPtr> ObjectStore::Write(const CacheKey& key, EntryPtr entry,
                                            Urgency urgency) {
  ASSIGN_OR_RETURN(std::string encoded, Encode(key, *entry));
  const Bytes bytes = std::make_shared<std::string>(std::move(encoded));
  Bucket::Condition condition = {ConditionKind::kIsAbsent};
  Outcome outcome = Outcome::kConflict;
  for (int tries = 0; tries < kMaxWriteTries; ++tries) {
    ASSIGN_OR_RETURN(outcome, PutEntry(key, bytes, condition, urgency));
    if (outcome == Outcome::kStored) return entry;
    const absl::StatusOr<KeyState> first = ReadEntry(key, urgency);
    if (absl::IsDataLoss(first.status())) {
      condition = {};
      continue;
    }
    RETURN_IF_ERROR(first.status());
    if (first->entry) return first->entry;
  }
  if (outcome == Outcome::kConflict) {
    return absl::AbortedError("other writes keep conflicting with an upload");
  }
  return absl::FailedPreconditionError(NameOf(key, kEntrySuffix) +
                                       " exists, but this node cannot read it");
}

absl::Status ObjectStore::Overwrite(const CacheKey& key, const Entry& entry,
                                    Urgency urgency) {
  const absl::Status status = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(std::string bytes, Encode(key, entry));
    ASSIGN_OR_RETURN(
        const Outcome outcome,
        PutEntry(key, std::make_shared<std::string>(std::move(bytes)), {},
                 urgency));
    if (outcome == Outcome::kStored) return absl::OkStatus();
    return absl::AbortedError("another write conflicted with an upload");
  }();
  if (!status.ok() && !IsTransient(status)) {
    Delete(NameOf(key, kEntrySuffix)).IgnoreError();
  }
  return status;
}

absl::StatusOr<bool> ObjectStore::Discard(const CacheKey& key) {
  const std::string name = NameOf(key, kEntrySuffix);
  // With a low limit, a large entry is found without being fetched.
  const absl::StatusOr<Found> found = Find(name, kMaxLeaseBytes);
  if (!absl::IsDataLoss(found.status())) RETURN_IF_ERROR(found.status());
  RETURN_IF_ERROR(Delete(name));
  return !found.ok() || found->has_value();
}

absl::Status ObjectStore::Touch(const CacheKey& key) {
  return runner_.Run({}, [bucket = bucket_, name = NameOf(key, kEntrySuffix)](
                             Progress&) { return bucket->Touch(name); });
}

absl::Status ObjectStore::ForEach(std::string_view key_prefix,
                                  EntryVisitor visit) {
  if (const std::optional<CacheKey> key = DigestFromHex(key_prefix)) {
    return Visit({&*key, 1}, Urgency::kJobWaits, visit);
  }
  const std::string prefix = top_ + WithShard(key_prefix);
  Bucket::Page page;
  do {
    const auto list = [bucket = bucket_, prefix,
                       next = page.next](Progress& progress) {
      return bucket->List(prefix, next, progress);
    };
    ASSIGN_OR_RETURN(page,
                     runner_.Run({.extra_timeout = kBackgroundTimeout}, list));
    RETURN_IF_ERROR(VisitPage(page.objects, visit));
  } while (!page.next.empty());
  return absl::OkStatus();
}

absl::Status ObjectStore::VisitPage(std::span<const Bucket::Listed> objects,
                                    EntryVisitor visit) {
  std::vector<CacheKey> batch;
  uint64_t batch_bytes = 0;
  for (const Bucket::Listed& object : objects) {
    std::string_view file = object.name;
    file.remove_prefix(file.rfind('/') + 1);
    if (!absl::ConsumeSuffix(&file, kEntrySuffix)) continue;
    const std::optional<CacheKey> key = DigestFromHex(file);
    if (!key) continue;
    batch.push_back(*key);
    batch_bytes += object.size;
    if (batch.size() < kMaxBatchEntries && batch_bytes < kMaxBatchBytes) {
      continue;
    }
    RETURN_IF_ERROR(
        Visit(std::exchange(batch, {}), Urgency::kBackground, visit));
    batch_bytes = 0;
  }
  return Visit(batch, Urgency::kBackground, visit);
}

absl::Status ObjectStore::Visit(std::span<const CacheKey> keys, Urgency urgency,
                                EntryVisitor visit) {
  std::vector<absl::StatusOr<KeyState>> states(keys.size());
  RunInParallel(keys.size(), keys.size(),
                [&](size_t i) { states[i] = ReadEntry(keys[i], urgency); });
  for (size_t i = 0; i < keys.size(); ++i) {
    if (absl::IsDataLoss(states[i].status())) continue;
    RETURN_IF_ERROR(states[i].status());
    if (states[i]->entry) RETURN_IF_ERROR(visit(keys[i], *states[i]->entry));
  }
  return absl::OkStatus();
}

absl::Status ObjectStore::Probe(const CacheKey& key) {
  const absl::Status status =
      Get(NameOf(key, kLeaseSuffix), kMaxLeaseBytes).status();
  return absl::IsPermissionDenied(status) && may_read_ ? absl::OkStatus()
                                                       : status;
}

absl::Status ObjectStore::TryLeasing(const CacheKey& key) {
  const std::string name = NameOf(key, kLeaseSuffix);
  const Bucket::Condition is_absent = {ConditionKind::kIsAbsent};
  RETURN_IF_ERROR(Put(name, EncodeLease(NewLease()), is_absent).status());
  absl::Status status = Get(name, kMaxLeaseBytes).status();
  const absl::StatusOr<Outcome> second =
      Put(name, EncodeLease(NewLease()), is_absent);
  status.Update(second.status());
  status.Update(Delete(name));
  if (!status.ok() || *second != Outcome::kStored) return status;
  return absl::UnimplementedError(
      "it ignores conditional writes, so it serves as a cache, but nodes that "
      "start together compile the same kernels");
}

absl::StatusOr<ObjectStore::Found> ObjectStore::Get(
    const std::string& name, size_t max_bytes, absl::Duration extra_timeout) {
  absl::StatusOr<Found> found =
      runner_.Run({.extra_timeout = extra_timeout},
                  [bucket = bucket_, name, max_bytes](Progress& progress) {
                    return bucket->Get(name, max_bytes, progress);
                  });
  if (found.ok() && *found) may_read_ = true;
  return found;
}

absl::StatusOr<Outcome> ObjectStore::Put(const std::string& name, Bytes bytes,
                                         const Bucket::Condition& condition,
                                         absl::Duration extra_timeout) {
  const CallRunner::Limits limits = {bytes->size(), extra_timeout};
  return runner_.Run(limits, [bucket = bucket_, name, bytes = std::move(bytes),
                              condition](Progress& progress) {
    return bucket->Put(name, *bytes, condition, progress);
  });
}

absl::Status ObjectStore::Delete(const std::string& name,
                                 absl::Duration extra_timeout) {
  return runner_.Run({.extra_timeout = extra_timeout},
                     [bucket = bucket_, name](Progress& progress) {
                       return bucket->Delete(name, progress);
                     });
}

absl::StatusOr<ObjectStore::Found> ObjectStore::Find(
    const std::string& name, size_t max_bytes, absl::Duration extra_timeout) {
  absl::StatusOr<Found> found = Get(name, max_bytes, extra_timeout);
  if (!absl::IsPermissionDenied(found.status())) return found;
  if (!has_warned_of_denial_.exchange(true)) {
    on_error_(absl::PermissionDeniedError(absl::StrCat(
        found.status().message(),
        "; that counts as a miss from now on, since S3 also says so of a "
        "missing object unless s3:ListBucket is allowed")));
  }
  return Found();
}

absl::StatusOr<ObjectStore::Found> ObjectStore::FindOwn(
    const CacheKey& key, std::string_view lease) {
  ASSIGN_OR_RETURN(Found found,
                   Find(NameOf(key, kLeaseSuffix), kMaxLeaseBytes));
  if (found && ParseLease(found->bytes).lease != lease) found.reset();
  return found;
}

ObjectStore::Bytes ObjectStore::EncodeLease(std::string_view lease) {
  return std::make_shared<std::string>(
      absl::StrCat(lease, "\n", absl::ToInt64Milliseconds(lease_timeout_), "\n",
                   ++lease_writes_, "\n"));
}

absl::StatusOr<Outcome> ObjectStore::PutEntry(
    const CacheKey& key, const Bytes& bytes, const Bucket::Condition& condition,
    Urgency urgency) {
  const std::string name = NameOf(key, kEntrySuffix);
  ASSIGN_OR_RETURN(const Outcome outcome,
                   Put(name, bytes, condition, ExtraTimeout(urgency)));
  NoteSent(bytes->size());
  if (outcome == Outcome::kStored && traits().expires_unused_entries) {
    runner_.Post(
        [bucket = bucket_, name](Progress&) { bucket->SweepNear(name); });
  }
  return outcome;
}

}  // namespace cubind::remote
