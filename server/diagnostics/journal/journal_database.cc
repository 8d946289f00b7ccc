#include "server/diagnostics/journal/journal_database.h"

#include <climits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/status_macros.h"

namespace cubind {
namespace {

constexpr int64_t kTableBytes = 24 << 20;

// A row's id is the total size of all rows up to it, so the oldest can be
// dropped without summing sizes. The table `sightings` holds KeyRecords. A
// change to the schema needs a new file name.
constexpr char kSchema[] = R"sql(
  PRAGMA synchronous = OFF;
  CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    run INTEGER, began INTEGER, identity BLOB, event BLOB
  ) STRICT;
  CREATE TABLE IF NOT EXISTS sightings (
    id INTEGER PRIMARY KEY,
    is_miss INTEGER, identity BLOB, name BLOB, key BLOB, event BLOB,
    makeup BLOB, compressed_ir BLOB
  ) STRICT;
  CREATE INDEX IF NOT EXISTS by_key ON sightings (key);
  CREATE INDEX IF NOT EXISTS by_name ON sightings (name);
)sql";

// A build has no IR, but may have thousands of facts, one for each header. They
// take the IR's place in the compressed column.
bool HasCompressedFacts(const v1::Event& event) {
  return event.kind() == v1::WORK_KIND_BUILD;
}

// A job describes a kernel in other terms than the daemon, so both are kept.
std::string JobsRowKey(const std::string& key) { return "job " + key; }

}  // namespace

absl::StatusOr<JournalDatabase> JournalDatabase::Open(const std::string& path,
                                                      bool truncate) {
  ASSIGN_OR_RETURN(Database database, Database::Open(path));
  if (truncate) RETURN_IF_ERROR(database.Clear());
  RETURN_IF_ERROR(database.RunScript(kSchema));
  return JournalDatabase(std::move(database));
}

absl::Status JournalDatabase::Append(absl::FunctionRef<absl::Status()> add) {
  return database_.Transact([&] {
    RETURN_IF_ERROR(add());
    for (const char* table : {"events", "sightings"}) {
      RETURN_IF_ERROR(database_.Run(
          absl::StrCat("DELETE FROM ", table,
                       " WHERE id < (SELECT max(id) FROM ", table, ") - ?"),
          {kTableBytes}));
    }
    return absl::OkStatus();
  });
}

absl::Status JournalDatabase::AddEvent(int64_t run, const v1::Event& event) {
  return database_.Run(
      R"sql(INSERT INTO events VALUES (
          ifnull((SELECT max(id) FROM events), 0) + length(?4), ?1, ?2, ?3, ?4))sql",
      {run, event.began(), event.identity(), event.SerializeAsString()});
}

absl::Status JournalDatabase::AddKeyRecord(
    const v1::Event& event, bool is_miss,
    absl::FunctionRef<v1::Makeup()> describe) {
  const std::string key =
      event.repeats_call() ? JobsRowKey(event.key()) : event.key();
  bool is_known = false;
  RETURN_IF_ERROR(database_.Run(
      "SELECT 1 FROM sightings WHERE key = ? AND identity = ? LIMIT 1",
      {key, event.identity()}, [&](const auto&) { is_known = true; }));
  if (is_known && !is_miss) return absl::OkStatus();

  v1::Makeup key_inputs = describe();
  std::string bulk = std::move(*key_inputs.mutable_ir());
  key_inputs.clear_ir();
  if (HasCompressedFacts(event))
    bulk = std::exchange(key_inputs, {}).SerializeAsString();
  ASSIGN_OR_RETURN(const std::string compressed, Compress(bulk, /*level=*/1));
  return database_.Run(
      R"sql(INSERT INTO sightings VALUES (
          ifnull((SELECT max(id) FROM sightings), 0)
              + length(?5) + length(?6) + length(?7),
          ?1, ?2, ?3, ?4, ?5, ?6, ?7))sql",
      {is_miss && !event.repeats_call(), event.identity(), event.name(), key,
       event.SerializeAsString(), key_inputs.SerializeAsString(), compressed});
}

absl::StatusOr<v1::HistoryResponse> JournalDatabase::Events(
    const IdentityFilter& filter, int64_t since) {
  v1::HistoryResponse history;
  RETURN_IF_ERROR(database_.Run(
      R"sql(SELECT event FROM events
          WHERE (?1 OR identity = ?2) AND began >= ?3 AND (?3 != 0 OR
              run = (SELECT run FROM events ORDER BY id DESC LIMIT 1))
          ORDER BY began)sql",
      {!filter, filter.value_or(""), since}, [&](const Database::Row& row) {
        if (v1::Event event; event.ParseFromString(row.Bytes(0))) {
          *history.add_events() = std::move(event);
        }
      }));
  return history;
}

absl::StatusOr<std::vector<JournalDatabase::KeyRecord>> JournalDatabase::Misses(
    const IdentityFilter& filter, const std::string& kernel, int64_t limit) {
  return Select(
      R"sql(SELECT id, event, makeup FROM sightings
          WHERE (?1 OR identity = ?2) AND is_miss
              AND (length(?3) = 0 OR instr(name, ?3) OR
                   (length(?3) >= 6 AND instr(key, ?3) = 1))
          ORDER BY id DESC LIMIT ?4)sql",
      {!filter, filter.value_or(""), kernel, limit});
}

absl::StatusOr<std::vector<JournalDatabase::KeyRecord>>
JournalDatabase::EarlierWithSameName(const IdentityFilter& filter,
                                     const KeyRecord& of, int64_t limit) {
  return Select(
      R"sql(SELECT id, event, makeup FROM sightings
          WHERE (?1 OR identity = ?2) AND name = ?3 AND id < ?4
          ORDER BY id DESC LIMIT ?5)sql",
      {!filter, filter.value_or(""), of.event.name(), of.id, limit});
}

absl::StatusOr<std::optional<JournalDatabase::KeyRecord>>
JournalDatabase::AsTheJobSawIt(const KeyRecord& miss) {
  ASSIGN_OR_RETURN(
      std::vector<KeyRecord> records,
      Select(R"sql(SELECT id, event, makeup FROM sightings
          WHERE key = ?1 AND identity = ?2 AND id > ?3
          ORDER BY id LIMIT 20)sql",
             {JobsRowKey(miss.event.key()), miss.event.identity(), miss.id}));
  for (KeyRecord& record : records) {
    if (record.event.began() != 0) return std::move(record);
  }
  return std::nullopt;
}

absl::StatusOr<bool> JournalDatabase::HasMiss(const std::string& key) {
  bool found = false;
  RETURN_IF_ERROR(
      database_.Run("SELECT 1 FROM sightings WHERE key = ? AND is_miss LIMIT 1",
                    {key}, [&](const auto&) { found = true; }));
  return found;
}

absl::Status JournalDatabase::LoadAllInputs(KeyRecord& record) {
  absl::StatusOr<std::string> bulk = "";  // Another daemon may have dropped it.
  RETURN_IF_ERROR(database_.Run(
      "SELECT compressed_ir FROM sightings WHERE id = ?", {record.id},
      [&](const auto& row) { bulk = Decompress(row.Bytes(0), INT_MAX); }));
  RETURN_IF_ERROR(bulk.status());
  if (!HasCompressedFacts(record.event)) {
    record.key_inputs.set_ir(*std::move(bulk));
  } else if (!record.key_inputs.ParseFromString(*bulk)) {
    return absl::DataLossError("a record in the journal is damaged");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<JournalDatabase::KeyRecord>> JournalDatabase::Select(
    std::string_view sql, std::initializer_list<Database::Value> parameters) {
  std::vector<KeyRecord> records;
  RETURN_IF_ERROR(database_.Run(sql, parameters, [&](const auto& row) {
    KeyRecord record = {row.Integer(0)};
    if (record.event.ParseFromString(row.Bytes(1)) &&
        record.key_inputs.ParseFromString(row.Bytes(2))) {
      records.push_back(std::move(record));
    }
  }));
  return records;
}

}  // namespace cubind
