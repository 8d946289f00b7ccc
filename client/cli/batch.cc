#include "client/cli/batch.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "client/cli/files.h"
#include "client/cli/library.h"
#include "client/cli/options.h"
#include "client/cli/problem.h"
#include "client/cli/progress.h"
#include "client/cli/python_front_end.h"
#include "client/cli/request.h"
#include "client/cli/sass.h"
#include "nlohmann/json.hpp"

namespace cubind::cli {
namespace {

// The daemon's metadata, and what `cubind inspect` and `cubind link` need.
std::string MetadataFile(const cubind_kernel* kernel,
                         const std::string& arguments_json) {
  auto metadata = nlohmann::ordered_json::parse(cubind_kernel_metadata(kernel));
  metadata["key"] = cubind_kernel_key(kernel);
  if (!arguments_json.empty())
    metadata["arguments"] = nlohmann::ordered_json::parse(arguments_json);
  return metadata.dump() + '\n';
}

std::optional<Problem> WriteOutputs(const cubind_kernel* kernel,
                                    const Input& input,
                                    const std::string& metadata,
                                    const std::vector<std::string>& emit) {
  size_t size = 0;
  const void* bytes = cubind_kernel_binary(kernel, &size);
  const std::string_view binary(static_cast<const char*>(bytes), size);
  std::vector<OutputFile> files;
  for (size_t i = 0; i < cubind_kernel_stage_count(kernel); ++i) {
    const std::string_view name = cubind_kernel_stage_name(kernel, i);
    if (name == "cubin" || std::ranges::count(emit, name) == 0) continue;
    const char* text = cubind_kernel_stage_text(kernel, i, &size);
    files.push_back({input.OutputPath(name),
                     name == "hsaco" ? binary : std::string_view(text, size)});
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

class Batch {
 public:
  Batch(cubind_client* client, const Plan& plan, const CompileFlags& flags,
        const std::string& default_arch)
      : client_(client),
        plan_(plan),
        flags_(flags),
        default_arch_(default_arch),
        progress_(plan.inputs.size()) {}

  bool Run() {
    for (const Problem& problem : plan_.unreadable_folders)
      progress_.Say(problem.ToString());
    // More than the daemon has workers, so that none idles between kernels.
    const size_t jobs = flags_.jobs != 0
                            ? flags_.jobs
                            : std::thread::hardware_concurrency() + 2;
    std::vector<std::jthread> threads(std::min(jobs, plan_.inputs.size()));
    for (std::jthread& thread : threads)
      thread = std::jthread([this] { Work(); });
    threads.clear();
    return progress_.Finish() && plan_.unreadable_folders.empty();
  }

 private:
  void Work() {
    for (size_t i = next_++; i < plan_.inputs.size() && !daemon_lost_;
         i = next_++) {
      ProblemOr<Progress::Result> result = Build(plan_.inputs[i]);
      if (!result.ok()) progress_.Say(result.status().ToString());
      progress_.Count(result.ok() ? *result : Progress::Result::kFailed);
    }
  }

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
    ASSIGN_OR_RETURN(const auto request, MakeRequest(input, options, flags_));
    cubind_kernel* reply = nullptr;
    const Owned<cubind_error> error(
        cubind_compile(client_, request.get(), &reply));
    const Owned<cubind_kernel> kernel(reply);
    if (error != nullptr) return OnError(error.get(), input, options);

    for (size_t i = 0; i < cubind_kernel_warning_count(reply); ++i) {
      Problem warning = {input.path, "warning"};
      warning.cause =
          cubind_kernel_warning(reply, i, &warning.line, &warning.column);
      progress_.Say(warning.ToString());
    }
    if (auto problem = WriteOutputs(
            reply, input, MetadataFile(reply, arguments_json), flags_.emit)) {
      return *problem;
    }
    const int origin = cubind_kernel_origin(reply);
    return origin == CUBIND_ORIGIN_COMPILED || origin == CUBIND_ORIGIN_DIRECT
               ? Progress::Result::kCompiled
               : Progress::Result::kCached;
  }

  Problem OnError(const cubind_error* error, const Input& input,
                  const Options& options) {
    const int code = cubind_error_code(error);
    // Otherwise each of the remaining kernels would wait to fail in turn.
    if (code == CUBIND_ERROR_FROZEN ||
        (code >= CUBIND_ERROR_UNREACHABLE &&
         !ToStatus(cubind_ping(client_, nullptr)).ok())) {
      daemon_lost_ = true;
    }
    const Problem problem = {
        input.path, cubind_error_kind(error), cubind_error_message(error),
        cubind_error_line(error), cubind_error_column(error)};
    return problem.line != 0 ? problem : options.Locate(problem);
  }

  cubind_client* const client_;
  const Plan& plan_;
  const CompileFlags& flags_;
  const std::string& default_arch_;
  Progress progress_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> daemon_lost_ = false;
};

}  // namespace

bool RunBatch(cubind_client* client, const Plan& plan,
              const CompileFlags& flags, const std::string& default_arch) {
  return Batch(client, plan, flags, default_arch).Run();
}

}  // namespace cubind::cli
