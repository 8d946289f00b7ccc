// Copies entries between this machine and the shared tier, for an operator.
// proto/admin.proto has the calls' contracts.
#ifndef CUBIND_SERVER_STORAGE_TRANSFER_H_
#define CUBIND_SERVER_STORAGE_TRANSFER_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/admin.pb.h"
#include "server/common/identity.h"
#include "server/storage/storage.h"

namespace cubind {

// Both fail as Cancelled once `caller_left` is true.
absl::StatusOr<v1::Inventory> PushEntries(
    Storage& storage, const Identity& identity, const v1::CopyRequest& request,
    absl::FunctionRef<bool()> caller_left);
absl::StatusOr<v1::Inventory> PullEntries(
    Storage& storage, const Identity& identity, const v1::CopyRequest& request,
    absl::FunctionRef<bool()> caller_left);

}  // namespace cubind

#endif  // CUBIND_SERVER_STORAGE_TRANSFER_H_
