#include <algorithm>
#include <atomic>
#include <filesystem>
#include <iostream>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "admin/commands.h"
#include "admin/daemon.h"
#include "admin/output.h"
#include "base/file.h"
#include "base/sha256.h"
#include "client/cli/variables.h"
#include "client/recording.h"
#include "client/tools.h"

namespace cubind::admin {
namespace {

namespace fs = std::filesystem;

// Above what a daemon takes.
constexpr uint64_t kMaxFileBytes = 256 << 20;

absl::StatusOr<std::vector<fs::path>> FilesOf(
    const std::vector<std::string>& recordings) {
  std::vector<fs::path> files;
  for (const std::string& folder : recordings) {
    const size_t before = files.size();
    std::error_code error;
    for (const fs::directory_entry& each :
         fs::directory_iterator(folder, error)) {
      const fs::path extension = each.path().extension();
      // An archiver may have added "._NAME" beside each.
      if ((extension == client::kRequestExtension ||
           extension == client::kValueExtension) &&
          !each.path().filename().native().starts_with('.')) {
        files.push_back(each);
      }
    }
    if (files.size() == before) {
      return absl::InvalidArgumentError(
          absl::StrCat(folder, " is no recording from `cubind run --record`: ",
                       error ? error.message() : "it has no requests"));
    }
  }
  std::ranges::sort(files);
  return files;
}

template <typename Message>
absl::StatusOr<Message> ReadMessage(const fs::path& file) {
  const absl::Status damaged = absl::DataLossError("the file is damaged");
  if (std::error_code error; fs::file_size(file, error) > kMaxFileBytes) {
    return error ? absl::NotFoundError(error.message()) : damaged;
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  Message message;
  if (bytes.empty() || !message.ParseFromString(bytes)) return damaged;
  return message;
}

// The tools may lie elsewhere here. Their fingerprints stay as recorded.
class LocalTools {
 public:
  void Apply(v1::CompileRequest& request) const {
    if (!python_.empty() && request.engine() >= v1::ENGINE_TRITON) {
      request.mutable_triton()->set_python(python_);
      request.mutable_triton()->clear_package();
    }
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
  static std::pair<std::string, std::string> Assembler(
      const std::string& arch) {
    const std::string path = client::NamedPtxas(arch);
    return {path, ToHex(Sha256OfFile(path).value_or(Digest()))};
  }

  const std::string python_ = cli::NamedPython();
  const std::string nvrtc_ = client::NamedTool("nvrtc");
  const std::pair<std::string, std::string> assemblers_[2] = {
      Assembler("sm_90"), Assembler("sm_100")};
};

class Warmer {
 public:
  Warmer(Daemon& daemon, std::vector<fs::path> files)
      : daemon_(daemon), files_(std::move(files)) {}

  absl::StatusOr<bool> Run(size_t jobs) {
    std::vector<std::jthread> threads(std::min(jobs, files_.size()));
    for (std::jthread& thread : threads)
      thread = std::jthread([this] { Work(); });
    threads.clear();
    RETURN_IF_ERROR(daemon_lost_);
    std::ranges::sort(failures_);
    for (const std::string& failure : failures_) std::cerr << failure << '\n';
    std::cout << Count(compiled_, "kernel") << " compiled, " << cached_
              << " cached already, " << Count(values_, "value") << " stored, "
              << failures_.size() << " not produced\n";
    return failures_.empty();
  }

 private:
  void Work() {
    for (size_t i; (i = next_++) < files_.size();) {
      const fs::path& file = files_[i];
      const absl::Status status = file.extension() == client::kValueExtension
                                      ? Store(file)
                                      : Compile(file);
      if (status.ok()) continue;
      const std::lock_guard lock(mutex_);
      failures_.push_back(
          absl::StrCat(file.native(), ": ", Printable(status.message())));
      if (absl::IsUnavailable(status)) {
        daemon_lost_ = status;
        next_ = files_.size();
      }
    }
  }

  absl::Status Store(const fs::path& file) {
    ASSIGN_OR_RETURN(const auto request, ReadMessage<v1::StoreRequest>(file));
    if (file.stem() != client::ValueFileStem(request.key(), request.value())) {
      return absl::DataLossError("the file is damaged");
    }
    RETURN_IF_ERROR(
        daemon_.Call<v1::ValueResponse>("Compiler/Store", request).status());
    ++values_;
    return absl::OkStatus();
  }

  absl::Status Compile(const fs::path& file) {
    ASSIGN_OR_RETURN(auto request, ReadMessage<v1::CompileRequest>(file));
    tools_.Apply(request);
    ASSIGN_OR_RETURN(const auto reply, daemon_.Call<v1::CompileResponse>(
                                           "Compiler/Compile", request));
    if (reply.has_failure()) {
      return absl::AbortedError(
          absl::StrCat(reply.kernel_name(), ": ",
                       InWords(v1::Failure::Kind_Name(reply.failure().kind())),
                       ": ", reply.failure().cause().message()));
    }
    if (reply.key() != file.stem()) {
      return absl::AbortedError(reply.kernel_name() +
                                ": it has another key here, so the job's "
                                "cubind, Triton or ptxas is not this one");
    }
    ++(reply.origin() == v1::ORIGIN_COMPILED ? compiled_ : cached_);
    return absl::OkStatus();
  }

  Daemon& daemon_;
  const std::vector<fs::path> files_;
  const LocalTools tools_;
  std::atomic<size_t> next_ = 0;
  std::atomic<uint64_t> compiled_ = 0;
  std::atomic<uint64_t> cached_ = 0;
  std::atomic<uint64_t> values_ = 0;

  std::mutex mutex_;
  std::vector<std::string> failures_;
  absl::Status daemon_lost_;
};

}  // namespace

absl::StatusOr<bool> Warm(const std::vector<std::string>& recordings,
                          unsigned jobs) {
  ASSIGN_OR_RETURN(std::vector<fs::path> files, FilesOf(recordings));
  ASSIGN_OR_RETURN(Daemon daemon, Daemon::Find());
  return Warmer(daemon, std::move(files)).Run(jobs);
}

}  // namespace cubind::admin
