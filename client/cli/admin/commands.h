// The operator's commands. Each returns false if it has already printed why it
// failed. InvalidArgument means wrong usage.
#ifndef CUBIND_CLIENT_CLI_ADMIN_COMMANDS_H_
#define CUBIND_CLIENT_CLI_ADMIN_COMMANDS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command_line/flags.h"

namespace cubind::admin {

using cli::Flags;

// A file named "-" is the standard input or output.
absl::StatusOr<bool> ExportCache(const Flags& flags);
absl::StatusOr<bool> ImportCache(const std::vector<std::string>& bundles);
// Verifies the cache if there are no `bundles`.
absl::StatusOr<bool> Verify(const std::vector<std::string>& bundles,
                            bool repair);

absl::StatusOr<bool> PruneCache(const Flags& flags);
absl::StatusOr<bool> PurgeCache();

// A selector is the start of a key, or a kernel's name.
absl::StatusOr<bool> ListCache(const std::string& selector,
                               bool includes_shared_tier);
absl::StatusOr<bool> ForgetEntries(const std::vector<std::string>& selectors);
absl::StatusOr<bool> PushEntries(const Flags& flags);
absl::StatusOr<bool> PullEntries(const Flags& flags);

absl::StatusOr<bool> Warm(const std::vector<std::string>& recordings,
                          unsigned jobs);

absl::StatusOr<bool> PrintStats();
// Each result is a cubin or JSON file of `cubind compile`, or a key.
absl::StatusOr<bool> Inspect(const std::vector<std::string>& results);
absl::StatusOr<bool> Explain(const std::string& kernel, unsigned limit);

absl::StatusOr<bool> WriteTrace(const Flags& flags);
absl::StatusOr<bool> WriteReport(const Flags& flags);

bool Doctor();

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_COMMANDS_H_
