// The bucket on S3, or on a store that speaks its protocol.
#include <aws/core/utils/memory/stl/AWSStringStream.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "cache/remote/s3/module.h"
#include "cache/remote/s3/sdk.h"

namespace cubind::remote {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Error;
using Code = Aws::Http::HttpResponseCode;

// For replies that are not objects. A listing's page has about 400 kB.
constexpr size_t kMaxMessageBytes = 16 << 20;

// A missing bucket gives 404 too.
bool MeansNoSuchKey(const S3Error& error) {
  return error.GetResponseCode() == Code::NOT_FOUND &&
         error.GetExceptionName() != "NoSuchBucket";
}

absl::Status StatusOf(const S3Error& error) {
  const Code code = error.GetResponseCode();
  if (code == Code::REQUEST_NOT_MADE) {
    return absl::UnavailableError(AsUtf8(error.GetMessage()));
  }
  std::string message = absl::StrCat(
      "the server says ", static_cast<int>(code), " ",
      Quoted(absl::StrCat(error.GetExceptionName(), ": ", error.GetMessage())));
  const auto& headers = error.GetResponseHeaders();
  if (const auto region = headers.find("x-amz-bucket-region");
      region != headers.end()) {
    absl::StrAppend(&message, "; the bucket's region is ",
                    Quoted(region->second));
  }
  // Throttling is 503 on S3, and 429 on some other stores. The credential chain
  // replaces an expired token, if it can.
  const bool is_temporary =
      code != Code::NOT_IMPLEMENTED &&
      (error.ShouldRetry() || code >= Code::INTERNAL_SERVER_ERROR ||
       code == Code::TOO_MANY_REQUESTS ||
       error.GetExceptionName() == "ExpiredToken");
  return is_temporary ? absl::AbortedError(message)
                      : absl::FailedPreconditionError(message);
}

// How a store answers a header that it does not support.
bool MayMeanNoConditions(const S3Error& error) {
  const std::string& name = error.GetExceptionName();
  return error.GetResponseCode() == Code::NOT_IMPLEMENTED ||
         name == "NotImplemented" || name == "InvalidArgument" ||
         name == "InvalidRequest";
}

class S3Bucket final : public Bucket {
 public:
  explicit S3Bucket(const Options& options)
      : options_(options.s3),
        bucket_(options.endpoint.bucket),
        prefix_(options.endpoint.path.empty() ? ""
                                              : options.endpoint.path + "/") {}

  absl::StatusOr<std::optional<Object>> Get(const std::string& name,
                                            size_t max_bytes,
                                            Progress& progress) override {
    SdkCall call(progress, max_bytes);
    const Aws::S3::S3Client& s3 = Client();
    auto request = RequestFor<model::GetObjectRequest>(name, call);
    request.SetResponseStreamFactory(
        [] { return Aws::New<Aws::StringStream>("cubind"); });
    const model::GetObjectOutcome outcome = s3.GetObject(request);
    if (call.reply_was_too_large()) {
      return absl::DataLossError("refused " + name + ": it is too large");
    }
    if (outcome.IsSuccess()) {
      const model::GetObjectResult& result = outcome.GetResult();
      auto& body = static_cast<Aws::StringStream&>(result.GetBody());
      return Object{std::move(body).str(), result.GetETag()};
    }
    const S3Error& error = outcome.GetError();
    if (MeansNoSuchKey(error)) return std::nullopt;
    // Wrong credentials give 403 too, but under other names.
    if (error.GetExceptionName() == "AccessDenied") {
      return absl::PermissionDeniedError(StatusOf(error).message());
    }
    return StatusOf(error);
  }

  absl::StatusOr<Outcome> Put(const std::string& name, std::string_view bytes,
                              const Condition& condition,
                              Progress& progress) override {
    if (condition.kind == Condition::Kind::kNone) {
      return Send(name, bytes, condition, progress);
    }
    // Some stores have only one of the two conditions.
    std::atomic<bool>& is_refused = condition.kind == Condition::Kind::kIsAbsent
                                        ? refuses_if_none_match_
                                        : refuses_if_match_;
    if (!is_refused) {
      absl::StatusOr<Outcome> outcome = Send(name, bytes, condition, progress);
      if (!absl::IsUnimplemented(outcome.status())) return outcome;
    }
    ASSIGN_OR_RETURN(const Outcome outcome,
                     CheckAndSend(name, bytes, condition, progress));
    // Only this shows that the condition was what the server refused.
    if (outcome == Outcome::kStored) is_refused = true;
    return outcome;
  }

  absl::Status Delete(const std::string& name, Progress& progress) override {
    SdkCall call(progress, kMaxMessageBytes);
    const Aws::S3::S3Client& s3 = Client();
    const model::DeleteObjectOutcome outcome =
        s3.DeleteObject(RequestFor<model::DeleteObjectRequest>(name, call));
    if (outcome.IsSuccess() || MeansNoSuchKey(outcome.GetError())) {
      return absl::OkStatus();
    }
    return StatusOf(outcome.GetError());
  }

  absl::StatusOr<Page> List(const std::string& prefix, const std::string& page,
                            Progress& progress) override {
    SdkCall call(progress, kMaxMessageBytes);
    const Aws::S3::S3Client& s3 = Client();
    model::ListObjectsV2Request request;
    request.SetBucket(bucket_);
    request.SetPrefix(prefix_ + prefix);
    if (!page.empty()) request.SetContinuationToken(page);
    call.Watch(request);
    const model::ListObjectsV2Outcome outcome = s3.ListObjectsV2(request);
    if (!outcome.IsSuccess()) return StatusOf(outcome.GetError());
    const model::ListObjectsV2Result& result = outcome.GetResult();
    Page listed;
    for (const model::Object& object : result.GetContents()) {
      listed.objects.push_back(
          {std::string(absl::StripPrefix(object.GetKey(), prefix_)),
           static_cast<uint64_t>(object.GetSize())});
    }
    if (!result.GetIsTruncated()) return listed;
    listed.next = result.GetNextContinuationToken();
    if (!listed.next.empty() && listed.next != page) return listed;
    return absl::FailedPreconditionError("its listing does not advance");
  }

 private:
  // The first call makes the client, since that may block.
  const Aws::S3::S3Client& Client() {
    std::call_once(has_client_, [this] { client_ = NewS3Client(options_); });
    return *client_;
  }

  template <typename Request>
  Request RequestFor(const std::string& name, SdkCall& call) const {
    Request request;
    request.SetBucket(bucket_);
    request.SetKey(prefix_ + name);
    call.Watch(request);
    return request;
  }

  // Fails with Unimplemented if the server may have refused the condition.
  absl::StatusOr<Outcome> Send(const std::string& name, std::string_view bytes,
                               const Condition& condition, Progress& progress) {
    SdkCall call(progress, kMaxMessageBytes);
    const Aws::S3::S3Client& s3 = Client();
    // The SDK only reads the buffer.
    Aws::Utils::Stream::PreallocatedStreamBuf buffer(
        reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
        bytes.size());
    auto request = RequestFor<model::PutObjectRequest>(name, call);
    request.SetBody(std::make_shared<Aws::IOStream>(&buffer));
    request.SetContentType("application/octet-stream");
    const bool needs_version = condition.kind == Condition::Kind::kHasVersion;
    if (needs_version) request.SetIfMatch(condition.version);
    if (condition.kind == Condition::Kind::kIsAbsent) {
      request.SetIfNoneMatch("*");
    }
    const model::PutObjectOutcome outcome = s3.PutObject(request);
    if (outcome.IsSuccess()) return Outcome::kStored;
    const S3Error& error = outcome.GetError();
    if (error.GetResponseCode() == Code::CONFLICT) return Outcome::kConflict;
    // If the reply to a write was lost, the SDK's retry fails on that write's
    // own result. A node would then wait for its own lease to expire.
    if (error.GetResponseCode() == Code::PRECONDITION_FAILED &&
        call.was_retried()) {
      const absl::StatusOr<std::optional<Object>> there =
          Get(name, kMaxMessageBytes, progress);
      if (there.ok() && *there && (*there)->bytes == bytes)
        return Outcome::kStored;
    }
    // S3 answers If-Match with 404 if the object is gone.
    if (error.GetResponseCode() == Code::PRECONDITION_FAILED ||
        (needs_version && MeansNoSuchKey(error))) {
      return Outcome::kConditionFailed;
    }
    if (condition.kind != Condition::Kind::kNone &&
        MayMeanNoConditions(error)) {
      return absl::UnimplementedError(StatusOf(error).message());
    }
    return StatusOf(error);
  }

  // Two writers that come within a round trip of each other may both succeed.
  absl::StatusOr<Outcome> CheckAndSend(const std::string& name,
                                       std::string_view bytes,
                                       const Condition& condition,
                                       Progress& progress) {
    absl::StatusOr<std::optional<Object>> old =
        Get(name, kMaxMessageBytes, progress);
    if (absl::IsDataLoss(old.status())) return Outcome::kConditionFailed;
    if (absl::IsPermissionDenied(old.status())) old = std::nullopt;
    RETURN_IF_ERROR(old.status());
    const bool holds = condition.kind == Condition::Kind::kIsAbsent
                           ? !old->has_value()
                           : *old && (*old)->version == condition.version;
    if (!holds) return Outcome::kConditionFailed;
    return Send(name, bytes, {}, progress);
  }

  const S3Options options_;
  const std::string bucket_;
  const std::string prefix_;
  std::once_flag has_client_;
  std::unique_ptr<Aws::S3::S3Client> client_;
  std::atomic<bool> refuses_if_none_match_ = false;
  std::atomic<bool> refuses_if_match_ = false;
};

}  // namespace
}  // namespace cubind::remote

cubind::remote::Bucket* cubind_new_s3_bucket(
    const cubind::remote::Options& options) {
  return new cubind::remote::S3Bucket(options);
}
