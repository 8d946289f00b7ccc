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

class CallInterceptor final : public rpc::Interceptor {
 public:
  CallInterceptor(CallCounter& call_counter,
                  const std::function<absl::Status()>& on_out_of_threads)
      : call_counter_(call_counter), on_out_of_threads_(on_out_of_threads) {
    call_counter_.CallBegan();
  }
  ~CallInterceptor() override { call_counter_.CallEnded(); }

  void Intercept(rpc::InterceptorBatchMethods* methods) override {
    if (methods->QueryInterceptionHookPoint(
            rpc::InterceptionHookPoints::PRE_SEND_STATUS) &&
        IsOutOfThreads(methods->GetSendStatus())) {
      const absl::Status error = on_out_of_threads_();
      // Abseil's codes are gRPC's.
      methods->ModifySendStatus({static_cast<grpc::StatusCode>(error.code()),
                                 std::string(error.message())});
    }
    methods->Proceed();
  }

 private:
  CallCounter& call_counter_;
  const std::function<absl::Status()>& on_out_of_threads_;
};

class CallInterceptorFactory final
    : public rpc::ServerInterceptorFactoryInterface {
 public:
  CallInterceptorFactory(CallCounter& call_counter,
                         std::function<absl::Status()> on_out_of_threads)
      : call_counter_(call_counter),
        on_out_of_threads_(std::move(on_out_of_threads)) {}

  rpc::Interceptor* CreateServerInterceptor(rpc::ServerRpcInfo* call) override {
    if (!absl::StartsWith(call->method(), "/cubind.")) return nullptr;
    return new CallInterceptor(call_counter_, on_out_of_threads_);
  }

 private:
  CallCounter& call_counter_;
  const std::function<absl::Status()> on_out_of_threads_;
};

}  // namespace

void AddInterceptors(grpc::ServerBuilder& builder, CallCounter& call_counter,
                     std::function<absl::Status()> on_out_of_threads) {
  std::vector<std::unique_ptr<rpc::ServerInterceptorFactoryInterface>> all;
  all.push_back(std::make_unique<CallInterceptorFactory>(
      call_counter, std::move(on_out_of_threads)));
  builder.experimental().SetInterceptorCreators(std::move(all));
}

}  // namespace cubind
