// `cubind compile`.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/common/files.h"
#include "client/cli/common/messages.h"
#include "client/cli/common/parallel.h"
#include "client/cli/compile/inputs.h"
#include "client/cli/compile/options.h"
#include "client/cli/compile/problem.h"
#include "client/cli/compile/progress.h"
#include "client/cli/compile/python_front_end.h"
#include "client/cli/compile/request.h"
#include "client/cli/tools/sass.h"
#include "client/launch/driver.h"
#include "client/library/api/handles.h"
#include "nlohmann/json.hpp"

namespace cubind::cli {
namespace {

// Returns the daemon's metadata, plus the fields that `cubind inspect` and
// `cubind link` need.
std::string MetadataFile(const client::Kernel& kernel,
                         const std::string& arguments_json) {
  auto metadata = nlohmann::ordered_json::parse(kernel.metadata_json);
  metadata["key"] = kernel.key;
  if (!arguments_json.empty())
    metadata["arguments"] = nlohmann::ordered_json::parse(arguments_json);
  return metadata.dump() + '\n';
}

std::optional<Problem> WriteOutputs(const client::Kernel& kernel,
                                    const Input& input,
                                    const std::string& metadata,
                                    const std::vector<std::string>& emit) {
  const std::string_view binary(kernel.binary.data(), kernel.binary.size());
  std::vector<OutputFile> files;
  for (const auto& [name, text, microseconds] : kernel.stages) {
    if (name == "cubin" || std::ranges::count(emit, name) == 0) continue;
    files.push_back({input.OutputPath(name), name == "hsaco" ? binary : text});
  }
  StatusOr<std::string> sass = std::string();
  if (std::ranges::count(emit, "sass") != 0) {
    sass = SassOf(binary);
    if (!sass.ok())
      return Problem{input.path, "cannot disassemble", sass.status().message()};
    files.push_back({input.OutputPath("sass"), *sass});
  }
  files.push_back({input.OutputPath("cubin"), binary});
  files.push_back({input.OutputPath("json"), metadata});
  const Status written = WriteTogether(files);
  if (written.ok()) return std::nullopt;
  return Problem{input.path, "cannot write", written.message()};
}

// Compiles the inputs, several at a time, and writes their outputs. A kernel
// that fails does not stop the others, but losing the daemon does.
class Batch {
 public:
  Batch(cubind_client* client, const InputList& list, const CompileFlags& flags,
        const std::string& default_arch)
      : client_(client),
        list_(list),
        flags_(flags),
        default_arch_(default_arch),
        progress_(list.inputs.size()) {}

  bool Run() {
    for (const Problem& problem : list_.unreadable_folders)
      progress_.PrintLine(problem.ToString());
    ParallelFor(list_.inputs.size(), flags_.jobs, [this](size_t i) {
      ProblemOr<Progress::Result> result = Build(list_.inputs[i]);
      if (!result.ok()) progress_.PrintLine(result.status().ToString());
      progress_.Count(result.ok() ? *result : Progress::Result::kFailed);
      return !daemon_lost_;
    });
    return progress_.Finish() && list_.unreadable_folders.empty();
  }

 private:
  ProblemOr<Progress::Result> Build(const Input& input) {
    ASSIGN_OR_RETURN(Options options, ReadOptions(input, flags_));
    if (options.arch.empty()) options.arch = default_arch_;
    if (!input.signature) return BuildFromIr(input, options, "");
    ASSIGN_OR_RETURN(const Specialization made,
                     RunFrontEnd(input, options, flags_));
    return BuildFromIr(made.ir, options, made.arguments_json);
  }

  ProblemOr<Progress::Result> BuildFromIr(const Input& input,
                                          const Options& options,
                                          const std::string& arguments_json) {
    cubind_request request;
    ASSIGN_OR_RETURN(request.value, MakeRequest(input, options, flags_));
    cubind_kernel* reply = nullptr;
    const client::ErrorPtr error(cubind_compile(client_, &request, &reply));
    const std::unique_ptr<cubind_kernel> kernel(reply);
    if (error != nullptr) return OnError(error.get(), input, options);

    for (const auto& [message, line, column] : kernel->warnings) {
      progress_.PrintLine(
          Problem{input.path, "warning", message, line, column}.ToString());
    }
    const std::string metadata = MetadataFile(*kernel, arguments_json);
    if (auto problem = WriteOutputs(*kernel, input, metadata, flags_.emit))
      return *problem;
    const int origin = kernel->origin;
    return origin == CUBIND_ORIGIN_COMPILED || origin == CUBIND_ORIGIN_DIRECT
               ? Progress::Result::kCompiled
               : Progress::Result::kCached;
  }

  Problem OnError(const cubind_error* error, const Input& input,
                  const Options& options) {
    const int code = cubind_error_code(error);
    // Stop the batch, or each remaining kernel would wait for its own timeout.
    if (code == CUBIND_ERROR_FROZEN ||
        (code >= CUBIND_ERROR_UNREACHABLE &&
         client::ErrorPtr(cubind_ping(client_, nullptr)))) {
      daemon_lost_ = true;
    }
    const Problem problem = {
        input.path, cubind_error_kind(error), cubind_error_message(error),
        cubind_error_line(error), cubind_error_column(error)};
    return problem.line != 0 ? problem : options.Locate(problem);
  }

  cubind_client* const client_;
  const InputList& list_;
  const CompileFlags& flags_;
  const std::string& default_arch_;
  Progress progress_;
  std::atomic<bool> daemon_lost_ = false;
};

// The arch for kernels whose options name none. The driver is slow to start, so
// it is asked only if there is such a kernel.
StatusOr<std::string> DefaultArch(const CompileFlags& flags,
                                  const InputList& list,
                                  const client::DaemonInfo* daemon) {
  const auto lacks_arch = [&](const Input& input) {
    ProblemOr<Options> options = ReadOptions(input, flags);
    return options.ok() && options->arch.empty();
  };
  std::string arch = flags.arch;
  if (arch.empty()) {
    if (std::ranges::none_of(list.inputs, lacks_arch)) return arch;
    arch = client::ArchOfDevice(0).value_or("");
  }
  // Triton knows more targets than the native engine.
  if (!arch.empty() && (flags.MayUseTriton() || daemon == nullptr)) return arch;
  if (daemon == nullptr) return WrongUsage("no GPU was found; give --arch");
  std::string choices;
  for (const std::string& choice : daemon->archs) {
    if (arch == choice) return arch;
    choices += (choices.empty() ? "" : ", ") + choice;
  }
  return WrongUsage((arch.empty()
                         ? "no GPU was found"
                         : "the arch '" + arch + "' is not supported") +
                    "; give --arch as one of " + choices);
}

}  // namespace

StatusOr<bool> Compile(const CompileFlags& flags) {
  ASSIGN_OR_RETURN(const InputList list, FindInputs(flags));
  if (std::ranges::count(flags.emit, "sass") != 0)
    RETURN_IF_ERROR(FindNvdisasm().status());
  if (!flags.driver_version.empty()) {
    setenv("CUBIND_DRIVER_VERSION", flags.driver_version.c_str(), 1);
  }
  ASSIGN_OR_RETURN(const auto settings, client::ResolveSettings({}));
  cubind_client client(settings);
  auto daemon = client.Ping(/*describe_native=*/false);
  if (!daemon.ok() && settings.is_strict && !list.inputs.empty())
    return daemon.status().WithPrefix(list.inputs.front().path.string() + ": ");
  // If no daemon can start, the library compiles without one.
  if (daemon.status().code() != CUBIND_ERROR_START_FAILED)
    RETURN_IF_ERROR(daemon.status());
  ASSIGN_OR_RETURN(const std::string arch,
                   DefaultArch(flags, list, daemon.ok() ? &*daemon : nullptr));
  return Batch(&client, list, flags, arch).Run();
}

}  // namespace cubind::cli
