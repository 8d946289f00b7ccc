#include "cache/remote/valkey/valkey_store.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cache/format/entry_format.h"

namespace cubind::remote {
namespace {

// The scripts use GETRANGE, since the key may hold a large entry by now.
constexpr std::string_view kRenew =
    "if redis.call('GETRANGE', KEYS[1], 0, 63) == ARGV[1] then "
    "redis.call('PEXPIRE', KEYS[1], ARGV[2]) end";
constexpr std::string_view kRelease =
    "if redis.call('GETRANGE', KEYS[1], 0, 63) == ARGV[1] then "
    "redis.call('DEL', KEYS[1]) end";
constexpr std::string_view kWriteUnlessEntry =
    "local held = redis.call('GET', KEYS[1]) "
    "if held and held:sub(1, #ARGV[3]) ~= ARGV[3] then return held end "
    "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])";
constexpr std::string_view kDeleteUnlessLease =
    "if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) == ARGV[1] then "
    "return 0 end return redis.call('DEL', KEYS[1])";
constexpr std::string_view kExtendUnlessLease =
    "if redis.call('GETRANGE', KEYS[1], 0, #ARGV[1] - 1) ~= ARGV[1] then "
    "redis.call('PEXPIRE', KEYS[1], ARGV[2]) end";

// The errors of a server that is starting, failing over, moving a slot, running
// a long script, or waiting for its replicas or its disk. OOM is not one, since
// a full server that evicts nothing stays full.
constexpr std::string_view kTransientErrors[] = {
    "BUSY",    "CLUSTERDOWN", "LOADING",  "MASTERDOWN",
    "MISCONF", "NOREPLICAS",  "READONLY", "TRYAGAIN"};

// Clamped, because the server refuses zero and times that overflow its clock.
std::string Milliseconds(absl::Duration time) {
  return absl::StrCat(absl::ToInt64Milliseconds(
      std::clamp(time, absl::Milliseconds(1), absl::Hours(100 * 365 * 24))));
}

absl::Status StatusOf(const Reply& reply) {
  if (reply.kind != Reply::Kind::kError) return absl::OkStatus();
  const std::string message = "the server says " + Quoted(reply.text);
  for (const std::string_view code : kTransientErrors) {
    // Redis 6 puts the error of a script's command after words of its own.
    if (absl::StrContains(" -" + reply.text, absl::StrCat(" -", code, " "))) {
      return absl::AbortedError(message);
    }
  }
  return absl::FailedPreconditionError(message);
}

}  // namespace

ValkeyStore::ValkeyStore(const Options& options)
    : Store(options, {.usual_round_trip = absl::Milliseconds(2),
                      .budget = options.timeout,
                      .max_entry_bytes = kMaxValkeyEntryBytes,
                      .max_queued_bytes = 64 << 20,
                      .flush_time = absl::Seconds(1),
                      .expires_unused_entries = true}),
      prefix_(absl::StrCat("cubind:", kFormatVersion, ":", Namespace(), ":")),
      timeout_(options.timeout),
      lease_milliseconds_(Milliseconds(options.lease_timeout)),
      entry_milliseconds_(Milliseconds(options.entry_lifetime)),
      router_(options) {}

absl::StatusOr<KeyState> ValkeyStore::Read(const CacheKey& key) {
  const std::string name = NameOf(key);
  ASSIGN_OR_RETURN(Reply reply, Run(name, {{"GET", name}}));
  return Interpret(key, std::move(reply));
}

// GET is a separate command. A full server would refuse SET with the GET
// option.
absl::StatusOr<KeyState> ValkeyStore::Take(const CacheKey& key,
                                           std::string_view lease) {
  const std::string name = NameOf(key);
  ASSIGN_OR_RETURN(
      Reply reply,
      Run(name, {{"SET", name, lease, "NX", "PX", lease_milliseconds_},
                 {"GET", name}}));
  return Interpret(key, std::move(reply));
}

absl::Status ValkeyStore::Renew(const CacheKey& key, std::string_view lease) {
  const std::string name = NameOf(key);
  return Run(name, {{"EVAL", kRenew, "1", name, lease, lease_milliseconds_}})
      .status();
}

absl::Status ValkeyStore::Release(const CacheKey& key, std::string_view lease) {
  const std::string name = NameOf(key);
  return Run(name, {{"EVAL", kRelease, "1", name, lease}}).status();
}

absl::StatusOr<EntryPtr> ValkeyStore::Write(const CacheKey& key, EntryPtr entry,
                                            Urgency urgency) {
  const std::string name = NameOf(key);
  ASSIGN_OR_RETURN(const std::string bytes, Encode(key, *entry));
  ASSIGN_OR_RETURN(Reply reply,
                   Run(name, {{"EVAL", kWriteUnlessEntry, "1", name, bytes,
                               entry_milliseconds_, kLeaseMark}}));
  NoteSent(bytes.size());
  const absl::StatusOr<KeyState> first = Interpret(key, std::move(reply));
  if (first.ok()) return first->entry ? first->entry : entry;
  RETURN_IF_ERROR(Overwrite(key, *entry, urgency));
  return entry;
}

absl::Status ValkeyStore::Overwrite(const CacheKey& key, const Entry& entry,
                                    Urgency) {
  const std::string name = NameOf(key);
  const absl::StatusOr<std::string> bytes = Encode(key, entry);
  absl::Status status = bytes.status();
  if (status.ok()) {
    status =
        Run(name, {{"SET", name, *bytes, "PX", entry_milliseconds_}}).status();
  }
  if (status.ok()) NoteSent(bytes->size());
  if (!status.ok() && !IsTransient(status)) Discard(key).IgnoreError();
  return status;
}

absl::StatusOr<bool> ValkeyStore::Discard(const CacheKey& key) {
  const std::string name = NameOf(key);
  ASSIGN_OR_RETURN(
      const Reply reply,
      Run(name, {{"EVAL", kDeleteUnlessLease, "1", name, kLeaseMark}}));
  return reply.text != "0";
}

absl::Status ValkeyStore::Touch(const CacheKey& key) {
  const std::string name = NameOf(key);
  return Run(name, {{"EVAL", kExtendUnlessLease, "1", name, kLeaseMark,
                     entry_milliseconds_}})
      .status();
}

absl::Status ValkeyStore::ForEach(std::string_view key_prefix,
                                  EntryVisitor visit) {
  if (const std::optional<CacheKey> key = DigestFromHex(key_prefix)) {
    return Visit(*key, visit);
  }
  ASSIGN_OR_RETURN(const std::vector<Address> masters,
                   router_.Masters(timeout_));
  absl::Status status;
  for (const Address& master : masters) {
    status.Update(Scan(master, absl::StrCat(prefix_, key_prefix, "*"), visit));
  }
  return status;
}

// A reply is [cursor, [name...]], and the cursor 0 both starts and ends a scan.
absl::Status ValkeyStore::Scan(const Address& server, std::string_view pattern,
                               EntryVisitor visit) {
  std::string cursor = "0";
  do {
    const Command command = {"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"};
    ASSIGN_OR_RETURN(
        const Replies replies,
        router_.connections().Call(server, {&command, 1}, timeout_));
    RETURN_IF_ERROR(StatusOf(replies.front()));
    const Replies& page = replies.front().elements;
    if (page.size() != 2) {
      return absl::FailedPreconditionError("its reply to SCAN is malformed");
    }
    cursor = page[0].text;
    for (const Reply& name : page[1].elements) {
      if (const auto key =
              DigestFromHex(absl::StripPrefix(name.text, prefix_))) {
        RETURN_IF_ERROR(Visit(*key, visit));
      }
    }
  } while (cursor != "0");
  return absl::OkStatus();
}

absl::Status ValkeyStore::Visit(const CacheKey& key, EntryVisitor visit) {
  const std::string name = NameOf(key);
  ASSIGN_OR_RETURN(Reply reply,
                   Run(name, {{"GET", name}}, kMaxValkeyEntryBytes));
  const EntryPtr entry =
      Interpret(key, std::move(reply)).value_or(KeyState()).entry;
  return entry ? visit(key, *entry) : absl::OkStatus();
}

absl::Status ValkeyStore::Probe(const CacheKey& key) {
  const std::string name = NameOf(key);
  return Run(name, {{"GETRANGE", name, "0", "0"}}).status();
}

absl::Status ValkeyStore::TryLeasing(const CacheKey& key) {
  const std::string lease = NewLease();
  absl::Status status = Take(key, lease).status();
  status.Update(Release(key, lease));
  return status;
}

std::string ValkeyStore::EvictionPolicy(const CacheKey& key) {
  const Reply info = Run(NameOf(key), {{"INFO", "memory"}}).value_or(Reply());
  for (std::string_view line : absl::StrSplit(info.text, "\r\n")) {
    if (absl::ConsumePrefix(&line, "maxmemory_policy:")) {
      return std::string(line);
    }
  }
  return "";
}

absl::StatusOr<Reply> ValkeyStore::Run(std::string_view name,
                                       std::initializer_list<Command> commands,
                                       size_t reply_bytes) {
  size_t bytes = reply_bytes;
  for (const Command& command : commands) {
    for (const std::string_view word : command) bytes += word.size();
  }
  ASSIGN_OR_RETURN(
      Replies replies,
      router_.Call(name, commands, timeout_ + TransferTime(bytes)));
  RETURN_IF_ERROR(StatusOf(replies.back()));
  // An earlier command's error matters only if the last found nothing.
  if (replies.back().kind == Reply::Kind::kNull) {
    RETURN_IF_ERROR(StatusOf(replies.front()));
  }
  return std::move(replies.back());
}

absl::StatusOr<KeyState> ValkeyStore::Interpret(const CacheKey& key,
                                                Reply reply) {
  if (reply.kind == Reply::Kind::kNull) return KeyState();
  if (reply.text.starts_with(kLeaseMark)) {
    return KeyState{.lease = std::move(reply.text)};
  }
  return Decode(key, NameOf(key), reply.text);
}

}  // namespace cubind::remote
