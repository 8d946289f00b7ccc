#include "client/cli/link/blocks.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace cubind::cli {
namespace {

// Every GPU has these limits.
constexpr client::Block kMaxBlock = {1024, 1024, 64};
constexpr uint64_t kMaxThreads = 1024;

std::optional<client::Block> ParseBlock(std::string_view text) {
  client::Block block = {1, 1, 1};
  const char* next = text.data();
  const char* const end = next + text.size();
  for (size_t axis = 0; axis < block.size(); ++axis) {
    const auto [stop, error] = std::from_chars(next, end, block[axis]);
    if (error != std::errc() || block[axis] == 0 ||
        block[axis] > kMaxBlock[axis] ||
        client::ThreadsIn(block) > kMaxThreads) {
      break;
    }
    if (stop == end) return block;
    if (*stop != ',') break;
    next = stop + 1;
  }
  return std::nullopt;
}

}  // namespace

std::string BlockText(const client::Block& block) {
  return std::to_string(block[0]) + ", " + std::to_string(block[1]) + ", " +
         std::to_string(block[2]);
}

Status SetBlock(const std::string& setting, LinkedKernels& linked) {
  const auto refuse = [&](const std::string& why) {
    return WrongUsage("--block " + setting + ": " + why);
  };
  const size_t equals = setting.find('=');
  const auto block = equals == setting.npos
                         ? std::nullopt
                         : ParseBlock(setting.substr(equals + 1));
  if (!block) {
    return refuse(
        "it must be KERNEL=X[,Y[,Z]], with 1 to 1024 threads in all, and Z up "
        "to 64");
  }
  const std::string name = setting.substr(0, equals);
  const auto kernel =
      std::ranges::find(linked.kernels, name, &LinkedKernel::name);
  if (kernel == linked.kernels.end()) return refuse("there is no such kernel");
  for (Variant& variant : kernel->variants) {
    if (const auto& bound = variant.launch.block_bound) {
      const uint64_t most = client::ThreadsIn(bound->extents);
      if (bound->is_required && *block != bound->extents) {
        return refuse(variant.file.string() + " requires blocks of (" +
                      BlockText(bound->extents) + ") threads");
      }
      if (client::ThreadsIn(*block) > most) {
        return refuse(variant.file.string() + " allows at most " +
                      std::to_string(most) + " threads");
      }
    }
    variant.launch.block = *block;
  }
  return {};
}

}  // namespace cubind::cli
