#include <string>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/cubin.h"
#include "base/cuda_version.h"
#include "client/cli/admin/doctor/checks.h"
#include "client/cli/common/variables.h"
#include "client/launch/driver.h"
#include "client/library/discovery/tools.h"

namespace cubind::admin {
namespace {

// $0 is random, because a cache hit would not test the tools.
constexpr std::string_view kProbe = R"(module {
  tt.func public @cubind_doctor(%out: !tt.ptr<i32>) {
    %value = arith.constant $0 : i32
    tt.store %out, %value : !tt.ptr<i32>
    tt.return
  }
})";

void CheckDriver(std::string_view assembler, const v1::Kernel& kernel,
                 int driver, Findings& findings) {
  const int release = ReadCubin(kernel.binary()).cuda_version;
  const std::string has =
      absl::StrCat(assembler, " is from ", CudaRelease(release));
  if (driver == 0)
    return findings.Ok("driver",
                       has + "; this machine has no driver to compare it with");
  const std::string fact =
      absl::StrCat(has, ", and the driver is for ", CudaRelease(driver));
  if (DriverLoads(driver, release)) return findings.Ok("driver", fact);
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

void CheckToolchains(Daemon& daemon, Findings& findings) {
  client::StatusOr<std::string> gpu = client::ArchOfDevice(0);
  const int driver = static_cast<int>(daemon.settings().driver_version.value_or(
      client::InstalledDriverVersion()));
  v1::CompileRequest request;
  request.set_arch(gpu.ok() ? *gpu : "sm_90a");
  request.set_driver_version(driver);
  for (const std::string& folder : client::LocalToolFolders())
    request.add_tool_folders(folder);
  const std::string ptxas = client::NamedPtxas(request.arch());
  request.set_ptxas_path(ptxas);

  const bool is_built_in =
      ptxas.empty() && DriverLoads(driver, kBuiltInCudaVersion);
  if (const auto kernel = Probe(daemon, request); kernel.ok()) {
    findings.Ok("toolchain",
                "the native engine compiles for " + request.arch());
    CheckDriver(is_built_in     ? "the built-in assembler"
                : ptxas.empty() ? "the ptxas that was found"
                                : ptxas,
                *kernel, driver, findings);
  } else {
    findings.Fail("toolchain", kernel.status().message(),
                  is_built_in ? "install cubind again, and run `cubind stop`"
                  : ptxas.empty() ? "install such a ptxas, or update the driver"
                                  : "correct or unset TRITON_PTXAS_PATH");
  }

  const std::string python = cli::NamedPython();
  if (python.empty()) {
    return findings.Ok(
        "toolchain",
        "CUBIND_TRITON_PYTHON names no Triton to try; jobs name their own");
  }
  request.set_engine(v1::ENGINE_TRITON);
  request.mutable_triton()->set_python(python);
  if (const auto kernel = Probe(daemon, request); kernel.ok()) {
    findings.Ok("toolchain", "the Triton of " + python + " compiles");
    if (ptxas.empty()) CheckDriver("Triton's ptxas", *kernel, driver, findings);
  } else {
    findings.Fail("toolchain", kernel.status().message(),
                  "set CUBIND_TRITON_PYTHON to a Python with Triton 3.6 or "
                  "later; another user's daemon needs it as triton_python");
  }
}

}  // namespace cubind::admin
