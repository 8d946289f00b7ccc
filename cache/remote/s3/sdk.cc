#include "cache/remote/s3/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/http/HttpClientFactory.h>
#include <aws/core/http/URI.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>
#include <aws/core/platform/Environment.h>
#include <aws/crt/io/Bootstrap.h>
#include <aws/crt/io/EventLoopGroup.h>
#include <aws/crt/io/HostResolver.h>
#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>

#include "cache/remote/objects/call_runner.h"

namespace cubind::remote {
namespace {

// The SDK tries a throttled or broken call again at once, and then after 50 ms.
// Longer back-offs are the background writer's, where no request waits.
constexpr long kMaxRetries = 2;
// The SDK's own time limits come after the call runner's.
constexpr long kSdkTimeoutMilliseconds = 2L * 3600 * 1000;

// Where Debian, Red Hat, SUSE and Alpine keep the trusted authorities.
constexpr const char* kSystemAuthorities[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

std::atomic<int> threads_in_sdk = 0;
// The SDK runs libcurl on the thread that makes the call.
thread_local SdkCall* watched_call = nullptr;

class WatchedHttpClient final : public Aws::Http::CurlHttpClient {
 public:
  using CurlHttpClient::CurlHttpClient;

 private:
  // libcurl calls this as bytes move, and otherwise once a second.
  static int OnProgress(void*, curl_off_t reply_size, curl_off_t received,
                        curl_off_t, curl_off_t sent) {
    const bool goes_on = watched_call == nullptr ||
                         watched_call->NoteTransfer(reply_size, received, sent);
    return goes_on ? 0 : 1;
  }

  void OverrideOptionsOnConnectionHandle(CURL* handle) const override {
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, &OnProgress);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  }
};

// libcurl's own default for the authorities is a path in the environment that
// built it. Setting them here also reaches the credential providers' clients.
class HttpFactory final : public Aws::Http::HttpClientFactory {
 public:
  explicit HttpFactory(std::string authorities)
      : authorities_(std::move(authorities)) {}

  std::shared_ptr<Aws::Http::HttpClient> CreateHttpClient(
      const Aws::Client::ClientConfiguration& given) const override {
    Aws::Client::ClientConfiguration config = given;
    config.caFile = config.proxyCaFile = authorities_;
    return std::make_shared<WatchedHttpClient>(config);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(
      const Aws::String& uri, Aws::Http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(Aws::Http::URI(uri), method, streams);
  }

  std::shared_ptr<Aws::Http::HttpRequest> CreateHttpRequest(
      const Aws::Http::URI& uri, Aws::Http::HttpMethod method,
      const Aws::IOStreamFactory& streams) const override {
    auto request =
        std::make_shared<Aws::Http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }

  void InitStaticState() override {
    Aws::Http::CurlHttpClient::InitGlobalState();
  }

 private:
  const std::string authorities_;
};

std::string AuthoritiesFile(const S3Options& options) {
  if (!options.authorities_file.empty()) return options.authorities_file;
  for (const char* path : kSystemAuthorities) {
    if (access(path, R_OK) == 0) return path;
  }
  return options.bundled_authorities_file;
}

// The default has a thread for each core, and blocks the exit until they end.
std::shared_ptr<Aws::Crt::Io::ClientBootstrap> NewBootstrap() {
  Aws::Crt::Io::EventLoopGroup loops(/*threadCount=*/1);
  Aws::Crt::Io::DefaultHostResolver resolver(loops, /*maxHosts=*/8,
                                             /*maxTTL=*/30);
  return std::make_shared<Aws::Crt::Io::ClientBootstrap>(loops, resolver);
}

// The libraries' static destructors would free what an abandoned call uses.
void SkipDestructorsIfInUse(int status, void*) {
  if (threads_in_sdk == 0) return;
  std::fflush(nullptr);
  _exit(status);
}

// The SDK is never shut down, for the same reason.
void StartSdk(const S3Options& options) {
  // Exit handlers run newest first. So one is registered for a start that
  // hangs, and one to precede those that the start registers.
  on_exit(SkipDestructorsIfInUse, nullptr);
  Aws::SDKOptions sdk;
  sdk.ioOptions.clientBootstrap_create_fn = NewBootstrap;
  sdk.httpOptions.httpClientFactory_create_fn = [&] {
    return std::make_shared<HttpFactory>(AuthoritiesFile(options));
  };
  Aws::InitAPI(sdk);
  on_exit(SkipDestructorsIfInUse, nullptr);
}

bool IsLoopback(const std::string& endpoint) {
  const std::string host = Aws::Http::URI(endpoint).GetAuthority();
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

}  // namespace

std::unique_ptr<Aws::S3::S3Client> NewS3Client(const S3Options& options) {
  static std::once_flag started;
  std::call_once(started, StartSdk, options);

  Aws::S3::S3ClientConfiguration config;
  // This SDK prefers AWS_DEFAULT_REGION, unlike AWS's other tools.
  if (std::string region = Aws::Environment::GetEnv("AWS_REGION");
      !region.empty()) {
    config.region = std::move(region);
  }
  config.endpointOverride =
      Aws::Config::EndpointResolver::EndpointSource("s3", config.profileName);
  // Other stores seldom have a host name for each bucket.
  config.useVirtualAddressing = config.endpointOverride.empty();
  config.allowSystemProxy = !IsLoopback(config.endpointOverride);
  // Entries have checksums, and many stores refuse the SDK's trailing ones.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  // "Expect: 100-continue" would add a round trip to each write.
  config.disableExpectHeader = true;
  config.maxConnections = CallRunner::kMaxThreads;
  config.connectTimeoutMs = config.requestTimeoutMs = kSdkTimeoutMilliseconds;
  config.retryStrategy =
      std::make_shared<Aws::Client::DefaultRetryStrategy>(kMaxRetries);
  return std::make_unique<Aws::S3::S3Client>(config);
}

SdkCall::SdkCall(Progress& progress, uint64_t max_reply_bytes)
    : progress_(progress), max_reply_bytes_(max_reply_bytes) {
  ++threads_in_sdk;
  progress_.set_timeout_message(
      "the search for AWS's region and credentials did not end in time");
}

SdkCall::~SdkCall() {
  watched_call = nullptr;
  --threads_in_sdk;
}

void SdkCall::Watch(Aws::AmazonWebServiceRequest& request) {
  request.SetRequestSignedHandler([this](const Aws::Http::HttpRequest&) {
    watched_call = this;
    ++tries_;
    progress_.set_timeout_message("it did not answer in time");
  });
  // The SDK does not retry a call that this has ended.
  request.SetContinueRequestHandler([this](const Aws::Http::HttpRequest*) {
    return !progress_.is_abandoned() && !reply_was_too_large_;
  });
}

bool SdkCall::NoteTransfer(int64_t reply_size, int64_t received, int64_t sent) {
  progress_.NoteBytes(received + sent);
  reply_was_too_large_ |=
      std::cmp_greater(std::max(reply_size, received), max_reply_bytes_);
  return !progress_.is_abandoned() && !reply_was_too_large_;
}

}  // namespace cubind::remote
