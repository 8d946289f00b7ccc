#include <elf.h>

#include <optional>
#include <string>

#include "absl/random/random.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "admin/checks.h"
#include "client/cli/gpu.h"
#include "client/cli/variables.h"

namespace cubind::admin {
namespace {

// With a new constant each time, since a hit would show nothing about the
// tools.
constexpr std::string_view kProbe = R"(module {
  tt.func public @cubind_doctor(%out: !tt.ptr<i32>) {
    %value = arith.constant $0 : i32
    tt.store %out, %value : !tt.ptr<i32>
    tt.return
  }
})";

// As the driver counts: 13000 is 13.0.
std::string Release(int version) {
  return absl::StrCat("CUDA ", version / 1000, ".", version % 1000 / 10);
}

// CUDA 12.8's assembler writes 128 as the ELF file's version. Later ones write
// 1 there, and "release 13.0, V13.0.88" in a note.
std::optional<int> ReleaseNamedIn(std::string_view cubin) {
  Elf64_Ehdr header = {};
  cubin.copy(reinterpret_cast<char*>(&header), sizeof(header));
  if (const int tenths = static_cast<int>(header.e_version);
      tenths > EV_CURRENT) {
    return tenths / 10 * 1000 + tenths % 10 * 10;
  }
  constexpr std::string_view kMark = "Cuda compilation tools, release ";
  const size_t start = cubin.find(kMark);
  if (start == std::string_view::npos) return std::nullopt;
  const std::pair<std::string_view, std::string_view> numbers = absl::StrSplit(
      cubin.substr(start + kMark.size(), 8), absl::ByAnyChar(".,"));
  int major = 0;
  int minor = 0;
  if (!absl::SimpleAtoi(numbers.first, &major) ||
      !absl::SimpleAtoi(numbers.second, &minor)) {
    return std::nullopt;
  }
  return major * 1000 + minor * 10;
}

void CheckDriver(std::string_view assembler, std::optional<int> release,
                 Findings& findings) {
  if (!release) {
    return findings.Warn(
        "driver", absl::StrCat(assembler, " does not tell its release"),
        "check that `nvidia-smi` shows at least its major CUDA version");
  }
  const int driver = cli::DriverVersion();
  const std::string has =
      absl::StrCat(assembler, " is from ", Release(*release));
  if (driver == 0)
    return findings.Fine(
        "driver", has + "; this machine has no driver to compare it with");
  const std::string fact =
      absl::StrCat(has, ", and the driver is for ", Release(driver));
  // A driver loads the cubins of its own major release, and of earlier ones.
  if (driver / 1000 >= *release / 1000) return findings.Fine("driver", fact);
  findings.Fail("driver", fact + ", which cannot load its cubins",
                absl::StrCat("set TRITON_PTXAS_PATH to a ptxas of CUDA ",
                             driver / 1000, ", or update the driver"));
}

absl::StatusOr<v1::Kernel> Probe(Daemon& daemon, v1::CompileRequest request) {
  absl::BitGen random;
  request.set_ir(absl::Substitute(kProbe, absl::Uniform(random, 0, INT32_MAX)));
  request.set_kind(v1::INPUT_KIND_TTIR);
  ASSIGN_OR_RETURN(const auto reply, daemon.Call<v1::CompileResponse>(
                                         "Compiler/Compile", request));
  if (reply.has_kernel()) return reply.kernel();
  return absl::AbortedError(reply.failure().cause().message());
}

}  // namespace

void CheckToolchains(Daemon& daemon, const v1::HandshakeResponse& info,
                     Findings& findings) {
  const std::string gpu = cli::ArchOfFirstGpu();
  v1::CompileRequest request;
  request.set_arch(gpu.empty() ? "sm_90a" : gpu);
  const std::string ptxas = cli::NamedPtxas(request.arch());
  request.set_ptxas_path(ptxas);

  if (const auto kernel = Probe(daemon, request); kernel.ok()) {
    findings.Fine("toolchain",
                  "the native engine compiles for " + request.arch());
    CheckDriver(ptxas.empty() ? "the built-in assembler" : ptxas,
                ptxas.empty() ? static_cast<int>(info.cuda_version())
                              : ReleaseNamedIn(kernel->binary()),
                findings);
  } else {
    findings.Fail("toolchain", kernel.status().message(),
                  ptxas.empty() ? "install cubind again, and run `cubind stop`"
                                : "correct or unset TRITON_PTXAS_PATH");
  }

  const std::string python = cli::NamedPython();
  if (python.empty()) {
    return findings.Fine(
        "toolchain",
        "CUBIND_TRITON_PYTHON names no Triton to try; jobs name their own");
  }
  request.set_engine(v1::ENGINE_TRITON);
  request.mutable_triton()->set_python(python);
  if (const auto kernel = Probe(daemon, request); kernel.ok()) {
    findings.Fine("toolchain", "the Triton of " + python + " compiles");
    if (ptxas.empty())
      CheckDriver("Triton's ptxas", ReleaseNamedIn(kernel->binary()), findings);
  } else {
    findings.Fail("toolchain", kernel.status().message(),
                  "set CUBIND_TRITON_PYTHON to a Python with Triton 3.6 or "
                  "later; another user's "
                  "daemon needs it as triton_python");
  }
}

}  // namespace cubind::admin
