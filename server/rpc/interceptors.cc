#include "server/rpc/interceptors.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "grpcpp/support/server_interceptor.h"

namespace cubind {
namespace {

namespace rpc = ::grpc::experimental;

// This status is gRPC's only report of a thread that it could not start.
bool IsOutOfThreads(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED &&
         status.error_message() == "Server Threadpool Exhausted";
}

struct Dependencies {
  CallCounter& call_counter;
  const Authorizer& authorizer;
  InheritedLimits& limits;
};

class CallInterceptor final : public rpc::Interceptor {
 public:
  CallInterceptor(Dependencies deps, const grpc::ServerContextBase& context)
      : deps_(deps), context_(context) {
    deps_.call_counter.CallBegan();
  }
  ~CallInterceptor() override { deps_.call_counter.CallEnded(); }

  void Intercept(rpc::InterceptorBatchMethods* methods) override {
    if (methods->QueryInterceptionHookPoint(
            rpc::InterceptionHookPoints::PRE_SEND_STATUS) &&
        IsOutOfThreads(methods->GetSendStatus())) {
      const absl::StatusOr<Caller> caller = deps_.authorizer.Identify(context_);
      const absl::Status error =
          caller.ok() ? deps_.limits.OnOutOfThreads(*caller) : caller.status();
      // Abseil's codes are gRPC's.
      methods->ModifySendStatus({static_cast<grpc::StatusCode>(error.code()),
                                 std::string(error.message())});
    }
    methods->Proceed();
  }

 private:
  const Dependencies deps_;
  const grpc::ServerContextBase& context_;
};

class CallInterceptorFactory final
    : public rpc::ServerInterceptorFactoryInterface {
 public:
  explicit CallInterceptorFactory(Dependencies deps) : deps_(deps) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (!absl::StartsWith(call->method(), "/cubind.")) return nullptr;
    return new CallInterceptor(deps_, *call->server_context());
  }

 private:
  const Dependencies deps_;
};

}  // namespace

void AddInterceptors(grpc::ServerBuilder& builder, CallCounter& call_counter,
                     const Authorizer& authorizer, InheritedLimits& limits) {
  std::vector<std::unique_ptr<rpc::ServerInterceptorFactoryInterface>> all;
  all.push_back(std::make_unique<CallInterceptorFactory>(
      Dependencies{call_counter, authorizer, limits}));
  builder.experimental().SetInterceptorCreators(std::move(all));
}

}  // namespace cubind
