// The AWS SDK is linked into a shared object of its own, libcubind-s3.so. Only
// a daemon whose tier is on S3 loads it, so no other program pays for the start
// of the SDK's two dozen libraries.
#ifndef CUBIND_CACHE_REMOTE_S3_MODULE_H_
#define CUBIND_CACHE_REMOTE_S3_MODULE_H_

#include <memory>

#include "absl/time/time.h"
#include "cache/remote/objects/bucket.h"
#include "cache/remote/options.h"

// The module's one entry point. It returns at once, and the caller owns the
// result.
extern "C" cubind::remote::Bucket* cubind_new_s3_bucket(
    const cubind::remote::Options& options);

namespace cubind::remote {

// S3 takes tens of milliseconds for a small object. This admits 50, and the
// time to sign the call.
inline constexpr absl::Duration kUsualS3RoundTrip = absl::Milliseconds(70);

// Loads the module. If it cannot, each call to the result fails with the cause.
std::shared_ptr<Bucket> OpenS3Bucket(const Options& options);

}  // namespace cubind::remote

#endif  // CUBIND_CACHE_REMOTE_S3_MODULE_H_
