#ifndef CUBIND_CLIENT_CLI_COMMAND_LINE_FLAGS_H_
#define CUBIND_CLIENT_CLI_COMMAND_LINE_FLAGS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cubind.h"

namespace cubind::cli {

struct InputKind {
  std::string_view name;  // Also the extension of its files.
  int code;
};

// The earliest stage first.
inline constexpr auto kInputKinds = std::to_array<InputKind>({
    {"source", CUBIND_INPUT_SOURCE},
    {"ttir", CUBIND_INPUT_TTIR},
    {"ttgir", CUBIND_INPUT_TTGIR},
    {"mlir", CUBIND_INPUT_MLIR},
    {"cu", CUBIND_INPUT_CU},
    {"llir", CUBIND_INPUT_LLIR},
    {"ptx", CUBIND_INPUT_PTX},
});

inline const std::map<std::string, int> kEngines = {
    {"native", CUBIND_ENGINE_NATIVE},
    {"triton", CUBIND_ENGINE_TRITON},
    {"auto", CUBIND_ENGINE_AUTO}};

// The command line of `cubind compile`. What was not given is empty or 0.
struct CompileFlags {
  std::vector<std::string> paths;
  std::string output_dir;
  std::string arch;
  std::string from;
  int engine = CUBIND_ENGINE_DEFAULT;
  int language = CUBIND_LANGUAGE_INFER;
  std::vector<std::string> emit;
  unsigned jobs = 0;
  // Triton's options by name, with their values as typed.
  std::map<std::string, std::string> options;
  bool keep_source_paths = false;
  std::string driver_version;
  // For a Python file.
  std::string kernel;
  std::vector<std::string> signatures;
  // For CUDA C++. The headers are paths, by name.
  std::map<std::string, std::string> headers;
  std::vector<std::string> nvrtc_options;

  bool MayUseTriton() const {
    return engine == CUBIND_ENGINE_TRITON || engine == CUBIND_ENGINE_AUTO;
  }
};

// A parsed command line. Each command reads only the members that it defines
// flags for.
struct Flags {
  std::string_view command = "help";  // Such as "cache ls", or "--version".
  // The positional arguments: paths, keys, or the words of a job.
  std::vector<std::string> arguments;
  std::string output;
  CompileFlags compile;
  // link and disasm
  std::string prefix = "launch_";
  std::vector<std::string> blocks;  // As typed.
  bool with_lines = false;
  // run
  std::string record_dir;
  std::string strict;  // A value for CUBIND_STRICT, or empty.
  bool is_fresh = false;
  bool verifies = false;
  // serve
  std::string listen;
  unsigned workers = 0;
  std::string config;
  // cache
  bool includes_shared_tier = false;
  std::string arch;
  std::vector<std::string> recordings;
  bool repairs = false;
  std::optional<std::string> max_size;
  std::optional<uint64_t> max_entries;
  std::optional<std::string> older_than;
  // stats, warm, explain, trace and report
  bool as_json = false;
  unsigned jobs = 0;
  std::string kernel;  // Also for `cache ls`.
  unsigned last = 10;
  std::optional<std::string> since;
};

}  // namespace cubind::cli

#endif  // CUBIND_CLIENT_CLI_COMMAND_LINE_FLAGS_H_
