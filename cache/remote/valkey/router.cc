#include "cache/remote/valkey/router.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/stopwatch.h"

namespace cubind::remote {
namespace {

constexpr int kSlots = 16384;
constexpr int kMaxRedirects = 5;

struct Redirect {
  Address target;
  // True for ASK, which is sent while a slot migrates. MOVED is permanent.
  bool is_temporary;
};

// An empty or unknown host in a reply stands for the host that was asked.
Address Completed(Address address, const Address& asked) {
  if (address.host.empty() || address.host == "?") address.host = asked.host;
  return address;
}

std::optional<Redirect> RedirectIn(const Replies& replies,
                                   const Address& asked) {
  for (const Reply& reply : replies) {
    if (reply.kind != Reply::Kind::kError) continue;
    const std::vector<std::string_view> words = absl::StrSplit(reply.text, ' ');
    if (words.size() != 3 || (words[0] != "MOVED" && words[0] != "ASK")) {
      continue;
    }
    if (const std::optional<Address> target = Address::Parse(words[2])) {
      return Redirect{Completed(*target, asked), words[0] == "ASK"};
    }
  }
  return std::nullopt;
}

bool SaysDemoted(const Reply& reply) {
  return reply.kind == Reply::Kind::kError &&
         reply.text.starts_with("READONLY");
}

// Sends ASKING before each command, since it applies only to the next one.
absl::StatusOr<Replies> CallAsking(ConnectionPool& pool, const Address& address,
                                   std::span<const Command> commands,
                                   absl::Duration timeout) {
  std::vector<Command> asking;
  for (const Command& command : commands) {
    asking.insert(asking.end(), {{"ASKING"}, command});
  }
  absl::StatusOr<Replies> all = pool.Call(address, asking, timeout);
  if (!all.ok()) return all;
  Replies replies;
  for (size_t i = 1; i < all->size(); i += 2) {
    replies.push_back(std::move((*all)[i]));
  }
  return replies;
}

}  // namespace

int SlotOf(std::string_view key) {
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % kSlots;
}

absl::StatusOr<Replies> Router::Call(std::string_view key,
                                     std::span<const Command> commands,
                                     absl::Duration timeout) {
  const Stopwatch time;
  const auto time_left = [&] { return timeout - time.Elapsed(); };
  if (owners_are_stale_.exchange(false))
    LearnOwners(BootstrapNode(), time_left());

  Redirect next = {OwnerOf(SlotOf(key)), false};
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    absl::StatusOr<Replies> replies =
        next.is_temporary
            ? CallAsking(connections_, next.target, commands, time_left())
            : connections_.Call(next.target, commands, time_left());
    if (!replies.ok()) {
      NoteFailure();
      return replies;
    }
    // After a failover, reconnecting finds the new master, through the host's
    // name or the Sentinels.
    if (std::ranges::any_of(*replies, SaysDemoted))
      connections_.Disconnect(next.target);
    const std::optional<Redirect> redirect = RedirectIn(*replies, next.target);
    if (!redirect) return replies;
    if (!redirect->is_temporary && OwnerOf(SlotOf(key)) != redirect->target) {
      LearnOwners(next.target, time_left());
    }
    next = *redirect;
  }
  return absl::UnavailableError("the cluster's nodes keep redirecting");
}

absl::StatusOr<std::vector<Address>> Router::Masters(absl::Duration timeout) {
  absl::Status status;
  for (size_t tries = 0; tries <= seeds_.size(); ++tries) {
    const Address bootstrap = BootstrapNode();
    status = AskForOwners(bootstrap, timeout);
    if (!status.ok()) {
      NoteFailure();
      continue;
    }
    std::set<Address> masters;
    MutexLock lock(mutex_);
    for (const auto& [last_slot, owner] : owners_) masters.insert(owner);
    if (masters.empty()) masters.insert(bootstrap);
    return std::vector(masters.begin(), masters.end());
  }
  return status;
}

Address Router::OwnerOf(int slot) const {
  {
    MutexLock lock(mutex_);
    const auto range = owners_.lower_bound(slot);
    if (range != owners_.end()) return range->second;
  }
  return BootstrapNode();
}

Address Router::BootstrapNode() const {
  MutexLock lock(mutex_);
  return nodes_[bootstrap_index_ % nodes_.size()];
}

void Router::NoteFailure() {
  MutexLock lock(mutex_);
  ++bootstrap_index_;
  owners_are_stale_ = true;
}

void Router::LearnOwners(const Address& bootstrap, absl::Duration timeout) {
  if (is_learning_.exchange(true)) return;
  AskForOwners(bootstrap, timeout).IgnoreError();
  is_learning_ = false;
}

// Each range is [first, last, master, replica...], and each node [host, port].
absl::Status Router::AskForOwners(const Address& bootstrap,
                                  absl::Duration timeout) {
  const Command command = {"CLUSTER", "SLOTS"};
  ASSIGN_OR_RETURN(const Replies replies,
                   connections_.Call(bootstrap, {&command, 1}, timeout));
  std::map<int, Address> owners;
  std::set<Address> nodes(seeds_.begin(), seeds_.end());
  for (const Reply& range : replies.front().elements) {
    const Replies& fields = range.elements;
    int last = 0;
    if (fields.size() < 3 || !absl::SimpleAtoi(fields[1].text, &last)) continue;
    for (const Reply& node : std::span(fields).subspan(2)) {
      if (node.elements.size() < 2) continue;
      const Address address =
          Completed({node.elements[0].text, node.elements[1].text}, bootstrap);
      owners.emplace(last, address);
      nodes.insert(address);
    }
  }
  if (owners.empty()) return absl::OkStatus();  // No cluster.
  MutexLock lock(mutex_);
  owners_ = std::move(owners);
  nodes_.assign(nodes.begin(), nodes.end());
  return absl::OkStatus();
}

}  // namespace cubind::remote
