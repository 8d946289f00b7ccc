// The service's messages as plain values, and their wire form. Only headers
// with "upb" in their names show upb.
#ifndef CUBIND_CLIENT_LIBRARY_CALLS_MESSAGES_H_
#define CUBIND_CLIENT_LIBRARY_CALLS_MESSAGES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "client/library/calls/work_report.h"
#include "client/library/discovery/job_label.h"
#include "client/library/includes/headers.h"
#include "client/library/support/deadline.h"
#include "client/library/support/status.h"

namespace cubind::client {

// proto/service.proto explains the members of all these.
struct Triton {
  std::string python;
  std::string package;
  std::string fingerprint;
};

struct CompileRequest {
  std::string ir;
  int kind = 0;
  std::string arch;
  int engine = 0;
  std::map<std::string, std::string> options;
  std::string metadata_json;
  std::vector<std::pair<std::string, std::string>> extern_libs;
  std::optional<std::string> ptxas_path;
  bool disable_line_info = false;
  bool disable_ptxas_opt = false;
  bool keep_source_paths = false;
  std::vector<std::string> emit;
  int language = 0;
  Triton triton;
  std::map<std::string, std::string> knobs;
  std::string ptxas_digest;
  bool prefer_native = false;
  std::string ir_key;
  bool cached_only = false;
  std::optional<uint32_t> driver_version;
  std::vector<std::string> tool_folders;
  std::map<std::string, std::string> headers;
  std::vector<std::string> nvrtc_options;
  std::string nvrtc_path;
  JobLabel job;
  bool caller_reports = false;
  std::vector<WorkReport> reports;
  // The client acts on these itself; they are not sent.
  Milliseconds timeout{0};
  HeaderSearch header_search;
};

struct Diagnostic {
  std::string message;
  uint32_t line = 0;
  uint32_t column = 0;
};

struct Failure {
  int code = 0;  // A CUBIND_ERROR_ constant.
  Diagnostic cause;
  int signal = 0;
  bool is_about_cuda = false;  // Whose source is not called IR.
  bool is_declined = false;
};

struct Stage {
  std::string name;
  std::string text;
  uint64_t microseconds = 0;
};

struct Kernel {
  std::vector<char> binary;  // A short string would not be aligned.
  std::string metadata_json;
  std::vector<Diagnostic> warnings;
  std::vector<Stage> stages;
  int engine = 0;
  int origin = 0;
  std::string key;
  std::string fallback_cause;
  std::string ir_value;
};

using Outcome = std::variant<Kernel, Failure>;

struct DaemonInfo {
  std::string version;
  int64_t pid = 0;
  std::vector<std::string> archs;
  std::string native_fingerprint;
  uint32_t cuda_version = 0;
  bool is_provisional = false;
};

using Value = std::optional<std::string>;

struct ValueReply {
  Value value;
  bool ask_again = false;
  int origin = 0;
};

struct Build {
  uint64_t id = 0;
  std::string job;
  uint32_t threads = 1;
  bool is_cuda = false;
  std::vector<std::pair<uint64_t, uint64_t>> cgroups;  // Ids and memory limits.
};

struct StoreOptions {
  std::string_view kernel_name;
  bool replace = false;
  bool is_early = false;
};

struct Counter {
  std::string name;
  uint64_t value;
};

// Fails if a field that the protocol has as text is not UTF-8.
StatusOr<std::string> EncodeCompileRequest(const CompileRequest& request);
StatusOr<std::string> EncodePrepareRequest(const CompileRequest& like,
                                           uint32_t compiles);
std::string EncodeHandshakeRequest(bool describe_native = false);
std::string EncodeAdoptRequest(std::string_view environment_digest);
StatusOr<std::string> EncodeFindRequest(std::string_view key,
                                        bool may_ask_again = false,
                                        const Build* build = nullptr);
StatusOr<std::string> EncodeStoreRequest(std::string_view key,
                                         std::string_view value,
                                         const StoreOptions& options = {});

// Each returns CUBIND_ERROR_INCOMPATIBLE for a malformed reply.
StatusOr<Outcome> DecodeCompileResponse(std::string_view bytes);
StatusOr<DaemonInfo> DecodeHandshakeResponse(std::string_view bytes);
// Returns whether the daemon gives way.
StatusOr<bool> DecodeAdoptResponse(std::string_view bytes);
StatusOr<ValueReply> DecodeValueResponse(std::string_view bytes);
// An empty reply is valid, and means that every counter is 0.
StatusOr<std::vector<Counter>> DecodeStatsResponse(std::string_view bytes);

}  // namespace cubind::client

#endif  // CUBIND_CLIENT_LIBRARY_CALLS_MESSAGES_H_
