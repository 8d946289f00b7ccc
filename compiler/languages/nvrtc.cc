#include "compiler/languages/nvrtc.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvrtc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <optional>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "llvm/Support/thread.h"

#define NVRTC(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

namespace cubind {
namespace {

constexpr std::optional<unsigned> kNvrtcStackBytes = 256 << 20;

// NVRTC would open an #include that it was not given. That file would be in no
// key, and might be one that the client has no right to read.
bool KeepThisThreadFromOpeningFiles() {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_open, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOENT)};
  const sock_fprog program = {std::size(steps), steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// NVRTC asks for its other library by name, and gets the one that is loaded.
absl::StatusOr<void*> LoadNvrtc(const v1::Job& job) {
  void* library = nullptr;
  for (const std::string& path : job.nvrtc_paths()) {
    library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) return absl::NotFoundError(dlerror());
  }
  if (library != nullptr && NVRTC(nvrtcGetCUBIN) != nullptr) return library;
  return absl::NotFoundError("the library that was named is not NVRTC");
}

std::vector<std::string> NvrtcFlags(const v1::Job& job) {
  const v1::CodeOptions& options = job.options();
  std::vector<std::string> flags = {"--gpu-architecture=" + job.arch()};
  if (!options.disable_line_info()) flags.emplace_back("--generate-line-info");
  if (!options.enable_fp_fusion()) flags.emplace_back("--fmad=false");
  if (options.disable_ptxas_opt()) flags.emplace_back("--ptxas-options=-O0");
  if (options.maxnreg() != 0) {
    flags.push_back(absl::StrCat("--maxrregcount=", options.maxnreg()));
  }
  for (const std::string& word : options.ptx_options()) {
    flags.push_back("--ptxas-options=" + word);
  }
  flags.insert(flags.end(), options.nvrtc_options().begin(),
               options.nvrtc_options().end());
  return flags;
}

std::string Fetch(nvrtcProgram program, auto get_size, auto get) {
  size_t size = 0;
  if (get_size(program, &size) != NVRTC_SUCCESS) return "";
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

absl::StatusOr<NvrtcOutput> CompileWith(void* library, const v1::Job& job,
                                        const std::vector<std::string>& flags) {
  std::vector<const char*> names, contents, arguments;
  for (const v1::Header& header : job.options().headers()) {
    names.push_back(header.name().c_str());
    contents.push_back(header.content().c_str());
  }
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  nvrtcProgram program = nullptr;
  const absl::Cleanup destroy = [&] { NVRTC(nvrtcDestroyProgram)(&program); };
  nvrtcResult result = NVRTC(nvrtcCreateProgram)(
      &program, job.ir().c_str(), kCudaFileName, static_cast<int>(names.size()),
      contents.data(), names.data());
  if (result == NVRTC_SUCCESS) {
    result = NVRTC(nvrtcCompileProgram)(
        program, static_cast<int>(arguments.size()), arguments.data());
  }
  NvrtcOutput output = {.was_bad_option = result == NVRTC_ERROR_INVALID_OPTION};
  // The sizes of texts count their terminators.
  output.log =
      Fetch(program, NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog))
          .c_str();
  if (result == NVRTC_ERROR_COMPILATION || output.was_bad_option) return output;
  if (result != NVRTC_SUCCESS) {
    return absl::InternalError(
        absl::StrCat(NVRTC(nvrtcGetErrorString)(result), ": ", output.log));
  }
  output.ptx =
      Fetch(program, NVRTC(nvrtcGetPTXSize), NVRTC(nvrtcGetPTX)).c_str();
  output.cubin = Fetch(program, NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN));
  return output;
}

// Headers such as CUTLASS's have functions without __device__, which NVRTC
// refuses unless it has this flag. The flag is added only when NVRTC asks for
// it, so that all other source compiles exactly as it does with plain NVRTC.
absl::StatusOr<NvrtcOutput> CompileAsNeeded(void* library, const v1::Job& job) {
  constexpr char kDefaultDevice[] = "-default-device";
  std::vector<std::string> flags = NvrtcFlags(job);
  ASSIGN_OR_RETURN(NvrtcOutput output, CompileWith(library, job, flags));
  if (!output.ptx.empty() ||
      output.log.find(kDefaultDevice) == std::string::npos)
    return output;
  flags.emplace_back(kDefaultDevice);
  return CompileWith(library, job, flags);
}

}  // namespace

absl::StatusOr<NvrtcOutput> RunNvrtc(const v1::Job& job) {
  ASSIGN_OR_RETURN(void* library, LoadNvrtc(job));
  absl::StatusOr<NvrtcOutput> output = absl::FailedPreconditionError(
      "CUDA C++ needs seccomp, to keep NVRTC from reading files");
  llvm::thread(kNvrtcStackBytes, [&] {
    if (KeepThisThreadFromOpeningFiles())
      output = CompileAsNeeded(library, job);
  }).join();
  return output;
}

}  // namespace cubind
