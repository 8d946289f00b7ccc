#include "server/request/job.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "server/failure.h"
#include "server/request/ir_text.h"

namespace cubind {
namespace {

// Rises when the key's encoding changes, or what the daemon stores under a key.
constexpr std::string_view kKeyFormat = "cubind native key 1";

constexpr std::string_view kStages[] = {"ttir", "layout", "llir", "ptx",
                                        "cubin"};

absl::Status CheckEngine(const v1::CompileRequest& request) {
  if (request.engine() == v1::ENGINE_TRITON ||
      !v1::Engine_IsValid(request.engine())) {
    return Fail(Failure::KIND_UNSUPPORTED,
                "this daemon has only the native engine");
  }
  const v1::InputKind kind = request.kind();
  if (kind == v1::INPUT_KIND_SOURCE || kind == v1::INPUT_KIND_TTIR) {
    return absl::OkStatus();
  }
  if (kind == v1::INPUT_KIND_UNSPECIFIED || !v1::InputKind_IsValid(kind)) {
    return Fail(Failure::KIND_INVALID_OPTION,
                "the request does not say what kind of IR it holds");
  }
  return Fail(Failure::KIND_UNSUPPORTED,
              absl::StrCat("the native engine reads source and ttir, not ",
                           absl::AsciiStrToLower(absl::StripPrefix(
                               v1::InputKind_Name(kind), "INPUT_KIND_"))));
}

absl::Status CheckStages(const v1::CompileRequest& request) {
  for (const std::string& stage : request.emit()) {
    if (std::ranges::count(kStages, stage) == 0) {
      return Fail(
          Failure::KIND_INVALID_OPTION,
          absl::StrCat("unknown stage ", Quoted(stage), "; the stages are ",
                       absl::StrJoin(kStages, ", ")));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckPtxas(std::string_view path, const Identity& identity) {
  if (path.empty()) return absl::OkStatus();
  if (identity.uid != geteuid()) {
    return Fail(
        Failure::KIND_INVALID_OPTION,
        "only the daemon's own user, on its Unix socket, may name a ptxas");
  }
  if (!path.starts_with('/') || path.find('\0') != std::string_view::npos) {
    return Fail(Failure::KIND_INVALID_OPTION,
                "ptxas_path must be an absolute path, not " + Quoted(path));
  }
  return absl::OkStatus();
}

absl::Status AddLibraries(const v1::CompileRequest& request,
                          v1::CodeOptions& code) {
  size_t bytes = 0;
  for (const v1::Library& library : request.extern_libs()) {
    bytes += library.name().size() + library.content().size();
  }
  if (bytes > kMaxLibraryBytes) {
    return Fail(Failure::KIND_LIMIT_EXCEEDED,
                absl::StrCat("extern_libs has ", bytes, " bytes; the limit is ",
                             kMaxLibraryBytes >> 20, " MiB"));
  }
  auto& libraries = *code.mutable_extern_libs();
  libraries = request.extern_libs();
  std::sort(libraries.pointer_begin(), libraries.pointer_end(),
            [](const v1::Library* a, const v1::Library* b) {
              return a->name() < b->name();
            });
  const auto twin =
      std::ranges::adjacent_find(libraries, {}, &v1::Library::name);
  if (twin == libraries.end()) return absl::OkStatus();
  return Fail(Failure::KIND_INVALID_OPTION,
              "extern_libs has two libraries named " + Quoted(twin->name()));
}

}  // namespace

absl::StatusOr<NormalizedRequest> Normalize(const v1::CompileRequest& request,
                                            const Identity& identity,
                                            OptionsMemo& memo) {
  RETURN_IF_ERROR(CheckEngine(request));
  RETURN_IF_ERROR(CheckStages(request));
  RETURN_IF_ERROR(CheckPtxas(request.ptxas_path(), identity));

  NormalizedRequest normalized;
  v1::Job& job = normalized.job;
  ASSIGN_OR_RETURN(*job.mutable_ir(),
                   NormalizeIr(request.ir(), request.keep_source_paths()
                                                 ? SourcePaths::kKeep
                                                 : SourcePaths::kReplace));
  ASSIGN_OR_RETURN(normalized.options, memo.Resolve(request));
  job.set_kind(request.kind());
  job.set_arch(normalized.options->target->arch);
  job.set_ptxas_path(request.ptxas_path());

  v1::CodeOptions& code = *job.mutable_options();
  code = normalized.options->code;
  code.set_disable_line_info(request.disable_line_info());
  code.set_disable_ptxas_opt(request.disable_ptxas_opt());
  RETURN_IF_ERROR(AddLibraries(request, code));
  return normalized;
}

Digest KeyOf(const NormalizedRequest& request, const Digest& fingerprint) {
  Sha256 hash;
  const auto add = [&](std::string_view field) {
    hash.Update(absl::StrCat(field.size(), ":")).Update(field);
  };
  add(kKeyFormat);
  add(AsBytes(fingerprint));
  add(v1::InputKind_Name(request.job.kind()));
  add(request.job.arch());
  add(request.options->json);
  // As one piece, so that a field added to it cannot be forgotten here. Were
  // protobuf to order fields differently one day, that would only cause misses.
  add(request.job.options().SerializeAsString());
  add(request.job.ir());
  return hash.Finish();
}

}  // namespace cubind
