// One command's calls to the daemon for its unit's values, its claim and its
// slot.
#ifndef CUBIND_CLIENT_CC_UNIT_CLIENT_H_
#define CUBIND_CLIENT_CC_UNIT_CLIENT_H_

#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cc/command.h"
#include "client/library/calls/client.h"
#include "client/library/support/deadline.h"

namespace cubind::cc {

// What people call the unit: the name of its source, without the folder. It is
// part of each key, so a source that may have any name is called by its digest.
std::string UnitName(const Command& command);

// While it exists, a thread sends the heartbeats by which the daemon tells a
// slow build from a suspended one. A call that fails is Unavailable.
class UnitClient {
 public:
  struct Found {
    std::string value;
    absl::Duration build_time;  // Of the build that stored it.
    int origin = 0;             // A CUBIND_ORIGIN_ constant.
  };

  // `client` must outlive this.
  UnitClient(client::Client& client, const Command& command);
  UnitClient(const UnitClient&) = delete;
  UnitClient& operator=(const UnitClient&) = delete;
  ~UnitClient();

  absl::StatusOr<std::optional<Found>> Find(std::string_view key);
  // Waits for the value, or for its claim and a slot. It then gives nothing.
  absl::StatusOr<std::optional<Found>> FindOrClaim(std::string_view key);
  absl::Status Store(std::string_view key, std::string_view value,
                     absl::Duration build_time);

  // Lets others build the unit too, but keeps the slot.
  void GiveUpClaim();
  void ReleaseClaimAndSlot() { claim_.reset(); }

 private:
  void SendHeartbeats();

  client::Client& client_;
  const std::string name_;
  const client::Build build_;
  std::optional<client::Claim> claim_;

  std::promise<void> stop_;
  const std::future<void> stopped_ = stop_.get_future();
  client::Deadline heartbeat_deadline_{client::Milliseconds(0)};
  std::thread heartbeats_;
};

}  // namespace cubind::cc

#endif  // CUBIND_CLIENT_CC_UNIT_CLIENT_H_
