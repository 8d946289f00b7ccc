#include "cache/remote/store.h"

#include <memory>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace cubind::remote {

std::string Store::NewLease() {
  thread_local absl::BitGen random;
  return absl::StrCat(
      kLeaseMark, absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

absl::StatusOr<std::string> Store::Encode(const CacheKey& key,
                                          const Entry& entry) const {
  ASSIGN_OR_RETURN(std::string bytes, signer_.Encode(key, entry));
  if (bytes.size() <= traits_.max_entry_bytes) return bytes;
  return absl::ResourceExhaustedError(
      absl::StrCat("an entry of ", bytes.size(), " bytes is past the limit of ",
                   traits_.max_entry_bytes, ", and stays on this machine"));
}

absl::StatusOr<KeyState> Store::Decode(const CacheKey& key,
                                       std::string_view name,
                                       std::string_view bytes) {
  bytes_received_ += bytes.size();
  absl::StatusOr<Entry> entry = signer_.Decode(key, bytes);
  if (entry.ok()) return KeyState{std::make_shared<Entry>(*std::move(entry))};
  return absl::DataLossError(
      absl::StrCat("refused ", name, ": ", entry.status().message()));
}

}  // namespace cubind::remote
