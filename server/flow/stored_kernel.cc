#include "server/flow/stored_kernel.h"

#include <zstd.h>

#include <algorithm>
#include <climits>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "server/failure.h"

namespace cubind {
namespace {

constexpr char kKernelPart[] = "kernel";
constexpr char kTextsPart[] = "stage_texts";

std::string Compress(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(),
                                    bytes.size(), /*compressionLevel=*/1);
  CHECK(!ZSTD_isError(size)) << ZSTD_getErrorName(size);
  return frame.substr(0, size);
}

// Empty if `frame` is not one.
std::string Decompress(std::string_view frame) {
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > INT_MAX) return "";  // The error codes are huge too.
  std::string bytes(size, '\0');
  const bool whole = ZSTD_decompress(bytes.data(), bytes.size(), frame.data(),
                                     frame.size()) == size;
  return whole ? bytes : "";
}

std::string_view Part(const Entry& entry, std::string_view name) {
  const auto part = entry.parts.find(name);
  return part == entry.parts.end() ? std::string_view() : part->second;
}

absl::Status NotAKernel() {
  return Fail(Failure::KIND_INTERNAL, "the key's cache entry is not a kernel");
}

}  // namespace

Entry PackKernel(v1::CompiledKernel compiled, std::string metadata_json) {
  v1::Kernel kernel;
  kernel.mutable_stages()->Swap(compiled.mutable_stages());
  Entry entry;
  entry.parts[kTextsPart] = Compress(kernel.SerializeAsString());

  for (v1::Stage& stage : *kernel.mutable_stages()) stage.clear_text();
  kernel.set_binary(std::move(*compiled.mutable_binary()));
  kernel.set_metadata_json(std::move(metadata_json));
  kernel.mutable_warnings()->Swap(compiled.mutable_warnings());
  kernel.set_engine(v1::ENGINE_NATIVE);
  entry.parts[kKernelPart] = kernel.SerializeAsString();
  return entry;
}

absl::StatusOr<v1::Kernel> UnpackKernel(
    const Entry& entry,
    const google::protobuf::RepeatedPtrField<std::string>& emit) {
  v1::Kernel kernel;
  if (!kernel.ParseFromString(Part(entry, kKernelPart)) ||
      kernel.binary().empty()) {
    return NotAKernel();
  }
  if (emit.empty()) return kernel;

  v1::Kernel texts;
  if (!texts.ParseFromString(Decompress(Part(entry, kTextsPart))) ||
      texts.stages_size() != kernel.stages_size()) {
    return NotAKernel();
  }
  for (int i = 0; i < kernel.stages_size(); ++i) {
    if (std::ranges::count(emit, kernel.stages(i).name()) > 0) {
      kernel.mutable_stages(i)->Swap(texts.mutable_stages(i));
    }
  }
  return kernel;
}

}  // namespace cubind
