#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/cubin.h"
#include "base/cuda_version.h"
#include "base/file.h"
#include "base/key_prefix.h"
#include "base/sha256.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"
#include "nlohmann/json.hpp"

namespace cubind::admin {
namespace {

// Metadata that is printed in a row of its own, or is of no use to a reader.
constexpr std::string_view kNotOptions[] = {
    "name",       "engine",    "arch",   "target", "key",
    "signatures", "arguments", "shared", "n_regs", "n_spills"};

void Row(std::string_view label, std::string_view text) {
  absl::PrintF("%-14s %s\n", label, Printable(text));
}

std::string Plain(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

absl::StatusOr<v1::Kernel> FromCache(const std::string& key) {
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  v1::InspectRequest request;
  request.set_key(key);
  return daemon.Call<v1::Kernel>("Admin/Inspect", request);
}

// Only an administrator may list kernels. Others can have seen a short key only
// in their own part of the journal.
absl::StatusOr<std::string> WholeKey(const std::string& digits) {
  const std::string start = absl::AsciiStrToLower(digits);
  if (DigestFromHex(start)) return start;
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  v1::ListRequest list;
  list.set_selector(start);
  ASSIGN_OR_RETURN(const auto inventory,
                   daemon.Call<v1::Inventory>("Admin/List", list));
  std::set<std::string> keys;
  for (const v1::CacheEntry& entry : inventory.entries()) {
    if (entry.is_kernel()) keys.insert(entry.key());
  }
  if (keys.empty() && !inventory.entries().empty()) {
    return absl::NotFoundError(
        digits +
        " is a value that a job stored, and no kernel of the daemon's");
  }
  if (inventory.own_values_only()) {
    v1::HistoryRequest all;
    all.set_since(1);
    ASSIGN_OR_RETURN(const auto history,
                     daemon.Call<v1::HistoryResponse>("Admin/History", all));
    for (const v1::Event& event : history.events()) {
      if (event.key().starts_with(start)) keys.insert(event.key());
    }
  }
  if (keys.size() == 1) return *keys.begin();
  return absl::NotFoundError(
      keys.empty() ? "no kernel's key starts with " + digits
                   : absl::StrCat(keys.size(), " keys start with ", digits,
                                  ": ", absl::StrJoin(keys, ", ")));
}

absl::StatusOr<v1::Kernel> FromFiles(std::filesystem::path path) {
  if (path.extension() != ".cubin" && path.extension() != ".json") {
    return absl::InvalidArgumentError(
        path.native() +
        " is no .cubin or .json file of `cubind compile`, and no key");
  }
  v1::Kernel kernel;
  ASSIGN_OR_RETURN(*kernel.mutable_binary(),
                   ReadFile(path.replace_extension("cubin")));
  ASSIGN_OR_RETURN(*kernel.mutable_metadata_json(),
                   ReadFile(path.replace_extension("json")));
  return kernel;
}

void PrintResources(const v1::Kernel& kernel, nlohmann::json& metadata) {
  Row("kernel", Plain(metadata["name"]));
  for (const auto& [name, types] : metadata["signatures"].items()) {
    const std::string list = absl::StrJoin(
        types, ", ",
        [](std::string* out, const auto& type) { *out += Plain(type); });
    Row("signature", absl::StrCat(name, "(", list, ")"));
  }
  Row("target", Plain(metadata["arch"]));
  Row("engine", metadata["engine"].is_null() ? "not cubind's"
                                             : Plain(metadata["engine"]));
  if (const Cubin cubin = ReadCubin(kernel.binary()); cubin.defect == nullptr) {
    Row("assembler", CudaRelease(cubin.cuda_version));
    Row("registers", absl::StrCat(cubin.registers));
    Row("spills", Count(cubin.local_bytes / 4, "word") + " of local memory");
  } else {
    Row("binary", cubin.defect);
  }
  Row("shared memory", Plain(metadata["shared"]) + " bytes");
}

void PrintStages(const absl::StatusOr<v1::Kernel>& cached) {
  if (!cached.ok()) {
    return Row("stages",
               absl::StrCat("not known: ", cached.status().message()));
  }
  std::cout << "stages\n";
  for (const v1::Stage& stage : cached->stages()) {
    Row("  " + stage.name(), TimeSpan(stage.microseconds()));
  }
}

absl::Status InspectOne(const std::string& result) {
  const bool is_key = IsKeyPrefix(result);
  std::string key;
  if (is_key) {
    ASSIGN_OR_RETURN(key, WholeKey(result));
  }
  ASSIGN_OR_RETURN(const v1::Kernel kernel,
                   is_key ? FromCache(key) : FromFiles(result));
  // The depth is limited because printing the JSON is recursive.
  constexpr int kMaxDepth = 32;
  auto metadata = nlohmann::json::parse(
      kernel.metadata_json(),
      [](int depth, auto, auto&) { return depth < kMaxDepth; },
      /*allow_exceptions=*/false);
  if (!metadata.is_object()) {
    return absl::DataLossError(result + ": the metadata is not a JSON object");
  }
  PrintResources(kernel, metadata);
  if (!is_key) key = Plain(metadata["key"]);
  if (DigestFromHex(key)) {
    Row("key", key);
    // Stage times vary between runs, so they are in the cache but not the file.
    PrintStages(FromCache(key));
  }
  std::cout << "options\n";
  for (const auto& [name, value] : metadata.items()) {
    if (std::ranges::count(kNotOptions, name) != 0) continue;
    std::cout << "  " << Printable(name + " = " + value.dump()) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> Inspect(const std::vector<std::string>& results) {
  for (const std::string& result : results) {
    if (&result != &results.front()) std::cout << '\n';
    RETURN_IF_ERROR(InspectOne(result));
  }
  return true;
}

}  // namespace cubind::admin
