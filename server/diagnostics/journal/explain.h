#ifndef CUBIND_SERVER_DIAGNOSTICS_JOURNAL_EXPLAIN_H_
#define CUBIND_SERVER_DIAGNOSTICS_JOURNAL_EXPLAIN_H_

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/admin.pb.h"
#include "server/diagnostics/journal/journal_database.h"

namespace cubind {

struct Differences {
  std::vector<v1::Difference> list;
  // How many lines of IR are in only one of the two, locations aside.
  size_t lines = 0;
};

// Lists the differences in the order of their names. For the IR it shows the
// first line whose code differs, or else the first whose locations differ.
Differences Compare(const v1::Makeup& before, const v1::Makeup& after);

// Gives the stored kernels that have one of these names, with all their inputs.
using FindStoredKernels = std::function<std::vector<JournalDatabase::KeyRecord>(
    const std::set<std::string>& names)>;

// proto/admin.proto has the contract. `find_stored` may be null. It is called
// at most once, for the kernels that the journal has nothing to compare with.
absl::StatusOr<v1::ExplainResponse> ExplainMisses(
    JournalDatabase& database, const IdentityFilter& filter,
    const v1::ExplainRequest& request, const FindStoredKernels& find_stored);

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_JOURNAL_EXPLAIN_H_
