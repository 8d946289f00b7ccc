// Sets the AWS SDK up for a daemon.
#ifndef CUBIND_CACHE_REMOTE_S3_SDK_H_
#define CUBIND_CACHE_REMOTE_S3_SDK_H_

#include <aws/core/AmazonWebServiceRequest.h>
#include <aws/s3/S3Client.h>

#include <cstdint>
#include <memory>

#include "cache/remote/objects/progress.h"
#include "cache/remote/options.h"

namespace cubind::remote {

// Starts the SDK if need be, and makes a client from the standard variables and
// files. It may block while it asks the instance's metadata service for the
// region. Call it within an SdkCall.
std::unique_ptr<Aws::S3::S3Client> NewS3Client(const S3Options& options);

// Marks this thread as being inside the SDK, for as long as it lives.
class SdkCall {
 public:
  // A reply of more than `max_reply_bytes` is broken off.
  SdkCall(Progress& progress, uint64_t max_reply_bytes);
  ~SdkCall();
  SdkCall(const SdkCall&) = delete;
  SdkCall& operator=(const SdkCall&) = delete;

  // Makes the request's transfer report its progress, and stop once the call is
  // abandoned. A search for credentials goes on, so that later calls have them.
  void Watch(Aws::AmazonWebServiceRequest& request);

  // For libcurl's callback. Returns whether to go on.
  bool NoteTransfer(int64_t reply_size, int64_t received, int64_t sent);

  bool was_retried() const { return tries_ > 1; }
  bool reply_was_too_large() const { return reply_was_too_large_; }

 private:
  Progress& progress_;
  const uint64_t max_reply_bytes_;
  int tries_ = 0;
  bool reply_was_too_large_ = false;
};

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_S3_SDK_H_
