// The ways to reach NVIDIA's assembler.
#ifndef CUBIND_COMPILER_ASSEMBLER_PROVIDER_H_
#define CUBIND_COMPILER_ASSEMBLER_PROVIDER_H_

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace cubind {

class AssemblerProvider {
 public:
  struct Output {
    std::string image;  // Unchecked: it may be empty or cut short.
    std::string log;
  };

  virtual ~AssemblerProvider() = default;

  // `flags` are spelled as for `ptxas` and name no input or output file. Fails
  // with kNotFound if the tool cannot be run, with kInvalidArgument if it
  // rejects the PTX or a flag, and otherwise with kInternal.
  virtual absl::StatusOr<Output> Run(
      std::string_view ptx, std::span<const std::string> flags) const = 0;
};

// The nvPTXCompiler library that is linked into this program.
std::unique_ptr<AssemblerProvider> NewInProcessProvider();

// Runs `program`, which is `ptxas` or a wrapper around it.
std::unique_ptr<AssemblerProvider> NewPtxasProvider(
    const std::filesystem::path& program);

// An error has this payload, in decimal, if the assembler died of a signal.
inline constexpr char kSignalPayload[] = "signal";

// An error that says `what` happened, followed by the log if there is one.
inline absl::Status AssemblerError(absl::StatusCode code, std::string_view what,
                                   std::string_view log) {
  log = absl::StripAsciiWhitespace(log);
  return {code, absl::StrCat(what, log.empty() ? "" : ":\n", log)};
}

}  // namespace cubind

#endif  // CUBIND_COMPILER_ASSEMBLER_PROVIDER_H_
