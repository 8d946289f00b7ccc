#include "server/engines/request/cuda_source.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/common/failure.h"
#include "server/engines/request/common_checks.h"
#include "server/engines/request/nvrtc_options.h"

namespace cubind {
namespace {

absl::Status CheckCudaLimits(const v1::CompileRequest& request) {
  size_t bytes = 0;
  for (const v1::Header& header : request.headers())
    bytes += header.ByteSizeLong();
  for (const std::string& option : request.nvrtc_options())
    bytes += option.size();
  if (bytes <= kMaxHeaderBytes && request.headers_size() <= kMaxHeaders &&
      request.nvrtc_options_size() <= kMaxNvrtcOptions) {
    return absl::OkStatus();
  }
  return Fail(Failure::KIND_LIMIT_EXCEEDED,
              absl::StrCat("the limits are ", kMaxHeaders, " headers, ",
                           kMaxNvrtcOptions, " options for NVRTC and ",
                           kMaxHeaderBytes >> 20, " MiB of both"));
}

// A comment in another encoding does no harm, so this need not be UTF-8.
absl::StatusOr<std::string> HeaderText(const v1::Header& header) {
  if (header.name().empty() || header.name().find('\0') != std::string::npos) {
    return Fail(Failure::KIND_INVALID_OPTION,
                Quoted(header.name()) + " is no name for a header");
  }
  if (header.content().find('\0') != std::string::npos) {
    return Fail(Failure::KIND_INVALID_IR,
                "the header " + Quoted(header.name()) +
                    " is binary or UTF-16; save it as UTF-8");
  }
  return absl::StrReplaceAll(
      absl::StripPrefix(header.content(), "\xEF\xBB\xBF"), {{"\r\n", "\n"}});
}

}  // namespace

absl::Status TakeCudaFields(const v1::CompileRequest& request,
                            v1::CodeOptions& code) {
  RETURN_IF_ERROR(CheckCudaLimits(request));
  RETURN_IF_ERROR(CheckIsAbsolute("nvrtc_path", request.nvrtc_path()));
  if (!request.extern_libs().empty()) {
    return Fail(Failure::KIND_UNSUPPORTED, "CUDA C++ takes no extern_libs");
  }
  RETURN_IF_ERROR(TakeNvrtcOptions(request, code));
  auto& headers = *code.mutable_headers();
  for (const v1::Header& given : request.headers()) {
    v1::Header& header = *headers.Add();
    header.set_name(given.name());
    ASSIGN_OR_RETURN(*header.mutable_content(), HeaderText(given));
  }
  std::sort(headers.pointer_begin(), headers.pointer_end(),
            [](const v1::Header* a, const v1::Header* b) {
              return a->name() < b->name();
            });
  const auto twice = std::ranges::adjacent_find(headers, {}, &v1::Header::name);
  if (twice == headers.end()) return absl::OkStatus();
  return Fail(Failure::KIND_INVALID_OPTION,
              "two headers are named " + Quoted(twice->name()));
}

}  // namespace cubind
