#ifndef CUBIND_SERVER_ENGINES_REQUEST_NVRTC_OPTIONS_H_
#define CUBIND_SERVER_ENGINES_REQUEST_NVRTC_OPTIONS_H_

#include "absl/status/status.h"
#include "proto/service.pb.h"
#include "proto/worker.pb.h"

namespace cubind {

// Checks the request's options for NVRTC, and adds them to `code` in one
// spelling, so that all spellings have one key. Allows none that can name a
// file, or change the target or the kind of output.
absl::Status TakeNvrtcOptions(const v1::CompileRequest& request,
                              v1::CodeOptions& code);

}  // namespace cubind

#endif  // CUBIND_SERVER_ENGINES_REQUEST_NVRTC_OPTIONS_H_
