#ifndef CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_DATABASE_H_
#define CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_DATABASE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/database.h"
#include "proto/admin.pb.h"

namespace cubind {

// The only identity whose requests a caller may see. Unset if it may see all.
using IdentityFilter = std::optional<std::string>;

// The journal's database. Each table keeps its newest rows, up to a size. Not
// thread-safe, but several daemons may share its file.
class JournalDatabase {
 public:
  // A request together with the inputs of its key.
  struct KeyRecord {
    int64_t id;
    v1::Event event;
    // Until LoadAllInputs, it lacks a kernel's IR, and all of a build's.
    v1::Makeup key_inputs;
  };

  // With `truncate`, empties the file, whatever it holds.
  static absl::StatusOr<JournalDatabase> Open(const std::string& path,
                                              bool truncate);

  // `add` may call AddEvent and AddKeyRecord.
  absl::Status Append(absl::FunctionRef<absl::Status()> add);
  // `run` tells the starts of daemons apart.
  absl::Status AddEvent(int64_t run, const v1::Event& event);
  // A hit is added only if its key is new, and only then is `describe` called.
  absl::Status AddKeyRecord(const v1::Event& event, bool is_miss,
                            absl::FunctionRef<v1::Makeup()> describe);

  absl::StatusOr<v1::HistoryResponse> Events(const IdentityFilter& filter,
                                             int64_t since);

  // These two return the newest first.
  absl::StatusOr<std::vector<KeyRecord>> Misses(const IdentityFilter& filter,
                                                const std::string& kernel,
                                                int64_t limit);
  absl::StatusOr<std::vector<KeyRecord>> EarlierWithSameName(
      const IdentityFilter& filter, const KeyRecord& of, int64_t limit);

  // The report that followed a Compile call's miss, if its caller sent one.
  absl::StatusOr<std::optional<KeyRecord>> AsTheJobSawIt(const KeyRecord& miss);
  absl::StatusOr<bool> HasMiss(const std::string& key);

  absl::Status LoadAllInputs(KeyRecord& record);

 private:
  explicit JournalDatabase(Database database)
      : database_(std::move(database)) {}

  absl::StatusOr<std::vector<KeyRecord>> Select(
      std::string_view sql, std::initializer_list<Database::Value> parameters);

  Database database_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_DIAGNOSTICS_JOURNAL_JOURNAL_DATABASE_H_
