// cubind-native-worker: compiles jobs for a daemon, as proto/worker.proto says.
//
// It catches nothing. A fatal error in LLVM is printed to stderr and ends the
// process, and the daemon reports the crash and starts another worker.
#include <fcntl.h>

#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "base/file.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "compiler/pipeline.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "llvm/Support/thread.h"
#include "proto/worker.pb.h"

namespace cubind {
namespace {

namespace protobuf = ::google::protobuf;

constexpr int kDaemonSocket = 3;
constexpr int kUsageStatus = 2;

// MLIR, LLVM and the assembler recurse along chains of operations. Only the
// pages that a compile touches take memory.
constexpr std::optional<unsigned> kStackBytes = 256 << 20;

absl::Status Send(const protobuf::MessageLite& message) {
  return protobuf::util::SerializeDelimitedToFileDescriptor(message,
                                                            kDaemonSocket)
             ? absl::OkStatus()
             : absl::UnavailableError("cannot write to the daemon");
}

absl::Status Serve(const char* libdevice_path) {
  // An assembler that inherited the socket would hide this process's death.
  if (fcntl(kDaemonSocket, F_SETFD, FD_CLOEXEC) != 0) {
    return absl::FailedPreconditionError(
        "descriptor 3 is not open: only cubind's daemon runs this program");
  }
  ASSIGN_OR_RETURN(std::string libdevice, ReadFile(libdevice_path));
  ASSIGN_OR_RETURN(const Digest program, Sha256OfFile("/proc/self/exe"));
  v1::Greeting greeting;
  greeting.set_program_digest(AsBytes(program));
  greeting.set_libdevice_digest(AsBytes(Sha256Of(libdevice)));

  Pipeline pipeline(std::move(libdevice));
  RETURN_IF_ERROR(Send(greeting));

  protobuf::io::FileInputStream input(kDaemonSocket);
  while (true) {
    v1::Job job;
    bool closed = false;
    if (!protobuf::util::ParseDelimitedFromZeroCopyStream(&job, &input,
                                                          &closed)) {
      return closed ? absl::OkStatus()
                    : absl::DataLossError("the daemon sent a malformed job");
    }
    RETURN_IF_ERROR(Send(pipeline.Compile(job)));
  }
}

}  // namespace
}  // namespace cubind

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: cubind-native-worker LIBDEVICE\n";
    return cubind::kUsageStatus;
  }
  absl::Status status;
  llvm::thread(cubind::kStackBytes, [&] {
    status = cubind::Serve(argv[1]);
  }).join();
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "cubind-native-worker: " << status.message() << '\n';
  return EXIT_FAILURE;
}
