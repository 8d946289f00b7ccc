#ifndef CUBIND_SERVER_RPC_KERNEL_SEARCH_H_
#define CUBIND_SERVER_RPC_KERNEL_SEARCH_H_

#include <set>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "server/common/identity.h"
#include "server/diagnostics/journal/journal_database.h"

namespace cubind {

// Finds stored kernels for misses to be compared with. Anyone may see those of
// the seeds, and an administrator those of the directory too. It has to read
// every entry, so in a large cache it stops after two seconds.
std::vector<JournalDatabase::KeyRecord> FindKernelsByName(
    Cache& cache, Role role, const std::set<std::string>& names);

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_KERNEL_SEARCH_H_
