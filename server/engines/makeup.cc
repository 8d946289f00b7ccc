#include "server/engines/makeup.h"

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "nlohmann/json.hpp"

namespace cubind {
namespace {

using Libraries = google::protobuf::RepeatedPtrField<v1::Library>;

constexpr size_t kMaxIrBytes = 1 << 20;
constexpr size_t kMaxValueBytes = 200;
constexpr size_t kDigestDigits = 12;

std::string Short(const Digest& digest) {
  return ToHex(digest).substr(0, kDigestDigits);
}

// INPUT_KIND_TTIR gives "ttir".
std::string Word(std::string_view enumerator) {
  return absl::AsciiStrToLower(enumerator.substr(enumerator.rfind('_') + 1));
}

void Add(v1::Makeup& makeup, std::string_view name, std::string_view value) {
  (*makeup.mutable_facts())[AsUtf8(name)] =
      value.size() > kMaxValueBytes ? Short(Sha256Of(value)) : AsUtf8(value);
}

v1::Makeup Common(std::string_view ir, v1::InputKind kind,
                  const nlohmann::json& options, const Libraries& libraries,
                  const std::optional<Tool>& ptxas) {
  v1::Makeup makeup;
  makeup.set_ir(ir.substr(0, kMaxIrBytes));
  Add(makeup, "IR", Short(Sha256Of(ir)));
  Add(makeup, "kind of input", Word(v1::InputKind_Name(kind)));
  Add(makeup, "ptxas", ptxas ? Short(ptxas->digest) : "the engine's own");
  for (const auto& [name, value] : options.items()) {
    if (name != "arch") Add(makeup, "option " + name, value.dump());
  }
  for (const v1::Library& library : libraries) {
    Add(makeup, "library " + library.name(),
        Short(Sha256Of(library.content())));
  }
  return makeup;
}

}  // namespace

v1::Makeup MakeupOf(const NormalizedRequest& request,
                    const Toolchain& toolchain) {
  const v1::Job& job = request.job;
  const v1::CodeOptions& code = job.options();
  v1::Makeup makeup =
      Common(job.ir(), job.kind(), nlohmann::json::parse(request.options->json),
             code.extern_libs(), toolchain.ptxas);
  Add(makeup, "engine", "native");
  Add(makeup, "arch", job.arch());
  Add(makeup, "cubind's compiler", Short(toolchain.worker.digest));
  Add(makeup, "libdevice", Short(toolchain.libdevice.digest));
  Add(makeup, "line info", code.disable_line_info() ? "off" : "on");
  Add(makeup, "assembler's optimizer", code.disable_ptxas_opt() ? "off" : "on");
  if (code.shared() != 0) Add(makeup, "shared", std::to_string(code.shared()));
  if (toolchain.nvrtc.empty()) return makeup;
  Add(makeup, "NVRTC", Short(toolchain.nvrtc.back().digest));
  Add(makeup, "NVRTC's options", absl::StrJoin(code.nvrtc_options(), " "));
  for (const v1::Header& header : code.headers()) {
    Add(makeup, "header " + header.name(), Short(Sha256Of(header.content())));
  }
  return makeup;
}

v1::Makeup MakeupOf(const TritonEngine::Order& order) {
  const auto& [setting, job, options] = order.request;
  v1::Makeup makeup =
      Common(job.ir(), job.kind(), options, job.extern_libs(), order.ptxas);
  Add(makeup, "engine", "triton");
  Add(makeup, "arch", (setting.backend == "cuda" ? "sm_" : "") + setting.arch);
  Add(makeup, "language", Word(v1::Language_Name(job.language())));
  Add(makeup, "Triton", order.triton.fingerprint().substr(0, kDigestDigits));
  Add(makeup, "cubind's Triton worker", Short(order.program.digest));
  for (const auto& [name, value] : setting.knobs) {
    Add(makeup, "variable " + name, value);
  }
  return makeup;
}

}  // namespace cubind
