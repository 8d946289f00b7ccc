#include <algorithm>
#include <atomic>
#include <filesystem>
#include <iostream>
#include <map>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/sha256.h"
#include "client/cli/admin/cache/recorded_files.h"
#include "client/cli/admin/commands.h"
#include "client/cli/admin/daemon.h"
#include "client/cli/admin/output.h"
#include "client/cli/common/parallel.h"
#include "client/cli/common/variables.h"
#include "client/library/calls/recording.h"
#include "client/library/discovery/tools.h"

namespace cubind::admin {
namespace {

namespace fs = std::filesystem;

absl::Status DamagedFile() {
  return absl::DataLossError(
      "the file is damaged; record the job again, or delete the file");
}

absl::StatusOr<std::string> ReadRecordedFile(const fs::path& file) {
  if (std::error_code error;
      fs::file_size(file, error) > client::kMaxRecordedFileBytes) {
    return error ? absl::NotFoundError(error.message()) : DamagedFile();
  }
  return ReadFile(file);
}

// Points a recorded request at this machine's tools. The recorded fingerprints
// stay, so that the daemon refuses a different tool.
class LocalTools {
 public:
  void Apply(v1::CompileRequest& request) const {
    if (request.engine() >= v1::ENGINE_TRITON) ChoosePython(request);
    if (request.kind() == v1::INPUT_KIND_CU && !nvrtc_.empty()) {
      request.set_nvrtc_path(nvrtc_);
    }
    for (const auto& [path, digest] : assemblers_) {
      const std::string& wanted = request.ptxas_digest();
      if (!path.empty() && !request.ptxas_path().empty() &&
          (wanted.empty() || wanted == digest)) {
        return request.set_ptxas_path(path);
      }
    }
  }

 private:
  void ChoosePython(v1::CompileRequest& request) const {
    v1::Triton& triton = *request.mutable_triton();
    const bool has_moved = IsGone(triton.python()) || IsGone(triton.package());
    const std::string& python =
        python_.empty() && has_moved ? python_on_path_ : python_;
    if (python.empty() || (python_.empty() && IsGone(python))) return;

    // Inductor names the ptxas that comes with PyTorch, which may be gone too.
    const fs::path inside =
        fs::path(request.ptxas_path())
            .lexically_relative(EnvironmentOf(triton.python()));
    if (IsGone(request.ptxas_path()) && !inside.empty() &&
        *inside.begin() != "..") {
      const fs::path moved = EnvironmentOf(python) / inside;
      if (!IsGone(moved)) request.set_ptxas_path(moved.native());
    }
    triton.set_python(python);
    triton.clear_package();
  }

  static bool IsGone(const fs::path& path) {
    std::error_code error;
    return !path.empty() && !fs::exists(path, error);
  }

  // The folder that has bin/python.
  static fs::path EnvironmentOf(const fs::path& python) {
    return python.parent_path().parent_path();
  }

  static std::pair<std::string, std::string> Assembler(
      const std::string& arch) {
    const std::string path = client::NamedPtxas(arch);
    return {path, ToHex(Sha256OfFile(path).value_or(Digest()))};
  }

  const std::string python_ = cli::NamedPython();
  const std::string python_on_path_ = client::AbsoluteProgram("python3");
  const std::string nvrtc_ = client::NamedTool("nvrtc");
  const std::pair<std::string, std::string> assemblers_[2] = {
      Assembler("sm_90"), Assembler("sm_100")};
};

class Warmer {
 public:
  Warmer(Daemon& daemon, std::vector<fs::path> files)
      : daemon_(daemon), files_(std::move(files)) {}

  absl::StatusOr<bool> Run(size_t jobs) {
    cli::ParallelFor(files_.size(), jobs,
                     [this](size_t i) { return Replay(files_[i]); });
    RETURN_IF_ERROR(daemon_lost_);
    size_t missing = 0;
    for (const auto& [file, status] : failures_) {
      // A job that was recorded again may have made another value for the key.
      const bool is_superseded = absl::IsDataLoss(status) &&
                                 file.extension() == client::kValueExtension &&
                                 stored_keys_.contains(KeyHashOf(file));
      missing += is_superseded ? 0 : 1;
      std::cerr << file.native() << ": "
                << (is_superseded ? "the file is damaged, and another file had "
                                    "a value for its key"
                                  : Printable(status.message()))
                << '\n';
    }
    std::cout << Count(compiled_, "kernel") << " compiled, " << cached_
              << " cached already, " << Count(values_, "value") << " stored, "
              << missing << " not produced\n";
    return missing == 0;
  }

 private:
  // Returns false if the daemon is lost.
  bool Replay(const fs::path& file) {
    const absl::Status status = file.extension() == client::kValueExtension
                                    ? Store(file)
                                    : Compile(file);
    const std::lock_guard lock(mutex_);
    if (!status.ok()) failures_[file] = status;
    if (absl::IsUnavailable(status)) daemon_lost_ = status;
    return daemon_lost_.ok();
  }

  absl::Status Store(const fs::path& file) {
    ASSIGN_OR_RETURN(const std::string contents, ReadRecordedFile(file));
    v1::StoreRequest parsed, request;
    if (!parsed.ParseFromString(contents)) return DamagedFile();
    // The hash in the name covers only these two fields, so no others may
    // exist.
    request.set_key(std::move(*parsed.mutable_key()));
    request.set_value(std::move(*parsed.mutable_value()));
    if (request.ByteSizeLong() != contents.size() ||
        file.stem() != client::ValueFileStem(request.key(), request.value())) {
      return DamagedFile();
    }
    RETURN_IF_ERROR(
        daemon_.Call<v1::ValueResponse>("Compiler/Store", request).status());
    ++values_;
    const std::lock_guard lock(mutex_);
    stored_keys_.insert(KeyHashOf(file));
    return absl::OkStatus();
  }

  absl::Status Compile(const fs::path& file) {
    ASSIGN_OR_RETURN(const std::string contents, ReadRecordedFile(file));
    const auto recorded =
        client::OpenRequestFile(file.stem().native(), contents);
    v1::CompileRequest request;
    if (!recorded || !request.ParseFromString(recorded->message)) {
      return DamagedFile();
    }
    if (!recorded->has_checksum &&
        (request.ir().empty() || !request.unknown_fields().empty())) {
      return DamagedFile();
    }
    const char* caveat = recorded->has_checksum
                             ? ""
                             : "; or else the file, which has no checksum, is "
                               "damaged";
    tools_.Apply(request);
    ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::CompileResponse>(
                                           "Compiler/Compile", request));
    if (reply.has_failure()) {
      return absl::AbortedError(absl::StrCat(
          reply.kernel_name(), ": ",
          InWords(reply.failure().kind(), request.kind() == v1::INPUT_KIND_CU),
          ": ", reply.failure().cause().message(), caveat));
    }
    if (reply.key() != file.stem()) {
      return absl::AbortedError(reply.kernel_name() +
                                ": it has another key here, so the job's "
                                "cubind, Triton or ptxas is not this one" +
                                caveat);
    }
    ++(reply.origin() == v1::ORIGIN_COMPILED ? compiled_ : cached_);
    return absl::OkStatus();
  }

  Daemon& daemon_;
  const std::vector<fs::path> files_;
  const LocalTools tools_;
  std::atomic<uint64_t> compiled_ = 0;
  std::atomic<uint64_t> cached_ = 0;
  std::atomic<uint64_t> values_ = 0;

  std::mutex mutex_;
  std::map<fs::path, absl::Status> failures_;
  std::set<std::string> stored_keys_;
  absl::Status daemon_lost_;
};

}  // namespace

absl::StatusOr<bool> Warm(const std::vector<std::string>& recordings,
                          unsigned jobs) {
  ASSIGN_OR_RETURN(std::vector<fs::path> files, RecordedFiles(recordings));
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  return Warmer(daemon, std::move(files)).Run(jobs);
}

}  // namespace cubind::admin
