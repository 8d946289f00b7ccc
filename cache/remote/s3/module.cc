#include "cache/remote/s3/module.h"

#include <dlfcn.h>

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace cubind::remote {
namespace {

class UnloadedBucket final : public Bucket {
 public:
  explicit UnloadedBucket(std::string_view cause)
      : error_(absl::UnavailableError(
            absl::StrCat("cannot load the S3 client: ", cause))) {}

  absl::StatusOr<std::optional<Object>> Get(const std::string&, size_t,
                                            Progress&) override {
    return error_;
  }
  absl::StatusOr<Outcome> Put(const std::string&, std::string_view,
                              const Condition&, Progress&) override {
    return error_;
  }
  absl::Status Delete(const std::string&, Progress&) override { return error_; }
  absl::StatusOr<Page> List(const std::string&, const std::string&,
                            Progress&) override {
    return error_;
  }

 private:
  const absl::Status error_;
};

}  // namespace

std::shared_ptr<Bucket> OpenS3Bucket(const Options& options) {
  // It is never closed, since abandoned calls may still run its code.
  void* module = dlopen(options.s3.module.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = module ? dlsym(module, "cubind_new_s3_bucket") : nullptr;
  if (symbol == nullptr) return std::make_shared<UnloadedBucket>(dlerror());
  return std::shared_ptr<Bucket>(
      reinterpret_cast<decltype(&cubind_new_s3_bucket)>(symbol)(options));
}

}  // namespace cubind::remote
