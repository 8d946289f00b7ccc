#include "server/storage/stored_kernel.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/log/check.h"
#include "base/compression.h"
#include "nlohmann/json.hpp"
#include "proto/entry_parts.h"
#include "server/common/failure.h"

namespace cubind {
namespace {

constexpr char kTextsPart[] = "stage_texts";
constexpr char kNamePart[] = "name";
constexpr char kInputsPart[] = "inputs";

absl::Status NotAKernel() {
  return Fail(Failure::KIND_INTERNAL, "the key's cache entry is not a kernel");
}

}  // namespace

Entry PackKernel(CompileResult result) {
  v1::CompiledKernel& compiled = result.kernel;
  v1::Kernel kernel;
  kernel.mutable_stages()->Swap(compiled.mutable_stages());
  Entry entry;
  absl::StatusOr<std::string> frame =
      Compress(kernel.SerializeAsString(), /*level=*/1);
  CHECK_OK(frame);
  entry.parts[kTextsPart] = *std::move(frame);

  for (v1::Stage& stage : *kernel.mutable_stages()) stage.clear_text();
  kernel.set_binary(std::move(*compiled.mutable_binary()));
  kernel.set_metadata_json(std::move(*compiled.mutable_metadata_json()));
  kernel.mutable_warnings()->Swap(compiled.mutable_warnings());
  kernel.set_engine(result.engine);
  kernel.set_fallback_cause(result.fallback_cause);
  entry.parts[kKernelPart] = kernel.SerializeAsString();
  return entry;
}

void AddKeyInputs(std::string_view name, const v1::Makeup& inputs,
                  Entry& entry) {
  entry.parts[kNamePart] = name;
  entry.parts[kInputsPart] =
      Compress(inputs.SerializeAsString(), /*level=*/1).value_or("");
}

std::string NameOfStoredKernel(const Entry& entry) {
  if (entry.parts.contains(kNamePart))
    return std::string(entry.Part(kNamePart));
  const absl::StatusOr<v1::Kernel> kernel = UnpackKernel(entry, {});
  if (!kernel.ok()) return "";
  auto metadata = nlohmann::json::parse(kernel->metadata_json(), nullptr,
                                        /*allow_exceptions=*/false);
  const bool has_name = metadata.is_object() && metadata["name"].is_string();
  return has_name ? metadata["name"].get<std::string>() : "";
}

v1::Makeup KeyInputsOfStoredKernel(const Entry& entry) {
  v1::Makeup inputs;
  const absl::StatusOr<std::string> bytes =
      Decompress(entry.Part(kInputsPart), INT_MAX);
  return bytes.ok() && inputs.ParseFromString(*bytes) ? inputs : v1::Makeup();
}

absl::StatusOr<v1::Kernel> UnpackKernel(
    const Entry& entry,
    const google::protobuf::RepeatedPtrField<std::string>& emit) {
  v1::Kernel kernel;
  if (!kernel.ParseFromString(entry.Part(kKernelPart)) ||
      kernel.binary().empty()) {
    return NotAKernel();
  }
  if (emit.empty()) return kernel;

  v1::Kernel texts;
  const absl::StatusOr<std::string> bytes =
      Decompress(entry.Part(kTextsPart), INT_MAX);
  if (!bytes.ok() || !texts.ParseFromString(*bytes) ||
      texts.stages_size() != kernel.stages_size()) {
    return NotAKernel();
  }
  const bool all = std::ranges::count(emit, "all") > 0;
  for (int i = 0; i < kernel.stages_size(); ++i) {
    if (all || std::ranges::count(emit, kernel.stages(i).name()) > 0) {
      kernel.mutable_stages(i)->Swap(texts.mutable_stages(i));
    }
  }
  return kernel;
}

}  // namespace cubind
