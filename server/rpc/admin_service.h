#ifndef CUBIND_SERVER_RPC_ADMIN_SERVICE_H_
#define CUBIND_SERVER_RPC_ADMIN_SERVICE_H_

#include "proto/admin.grpc.pb.h"
#include "server/rpc/authorizer.h"
#include "server/rpc/components.h"
#include "server/storage/inventory.h"
#include "server/storage/transfer.h"

namespace cubind {

// Implements proto/admin.proto for the connections of one identity.
class AdminService final : public v1::Admin::Service {
 public:
  // The arguments must outlive this.
  AdminService(Components& components, const Authorizer& authorizer)
      : components_(components), authorizer_(authorizer) {}

  grpc::Status History(grpc::ServerContext* context,
                       const v1::HistoryRequest* request,
                       v1::HistoryResponse* response) override {
    const auto handle = [&](const Caller& caller) {
      return components_.journal.History(caller.identity, *request);
    };
    return authorizer_.Serve(*context, Role::kRead, "reading the journal",
                             *response, handle);
  }

  grpc::Status Explain(grpc::ServerContext* context,
                       const v1::ExplainRequest* request,
                       v1::ExplainResponse* response) override {
    const auto handle = [&](const Caller& caller) {
      return components_.journal.Explain(caller.identity, *request);
    };
    return authorizer_.Serve(*context, Role::kRead, "reading the journal",
                             *response, handle);
  }

  grpc::Status Inspect(grpc::ServerContext* context,
                       const v1::InspectRequest* request,
                       v1::Kernel* response) override {
    const auto handle = [&](const Caller&) {
      return InspectKernel(cache_, request->key());
    };
    return authorizer_.Serve(*context, Role::kRead, "reading a kernel",
                             *response, handle);
  }

  grpc::Status Examine(grpc::ServerContext* context, const v1::ExamineRequest*,
                       v1::ExamineResponse* response) override {
    const auto handle = [&](const Caller& caller) {
      return components_.Examine(caller.identity);
    };
    return authorizer_.Serve(*context, Role::kCompile, "examining the daemon",
                             *response, handle);
  }

  grpc::Status Rescan(grpc::ServerContext* context, const v1::RescanRequest*,
                      v1::RescanResponse* response) override {
    const auto handle = [&](const Caller&) {
      cache_.Rescan();
      return v1::RescanResponse();
    };
    return authorizer_.Serve(*context, Role::kAdminister, "a scan of the cache",
                             *response, handle);
  }

  grpc::Status List(grpc::ServerContext* context,
                    const v1::ListRequest* request,
                    v1::Inventory* response) override {
    const auto handle = [&](const Caller& caller) {
      return ListEntries(cache_, caller.identity, *request,
                         [&] { return context->IsCancelled(); });
    };
    return authorizer_.Serve(*context, Role::kRead, "listing entries",
                             *response, handle);
  }

  grpc::Status Forget(grpc::ServerContext* context,
                      const v1::ForgetRequest* request,
                      v1::Inventory* response) override {
    const auto handle = [&](const Caller& caller) {
      return ForgetEntries(cache_, caller.identity, *request,
                           [&] { return context->IsCancelled(); });
    };
    return authorizer_.Serve(*context, Role::kCompile, "removing entries",
                             *response, handle);
  }

  grpc::Status Push(grpc::ServerContext* context,
                    const v1::CopyRequest* request,
                    v1::Inventory* response) override {
    const auto handle = [&](const Caller& caller) {
      return PushEntries(components_.storage, caller.identity, *request,
                         [&] { return context->IsCancelled(); });
    };
    return authorizer_.Serve(*context, Role::kAdminister, "pushing entries",
                             *response, handle);
  }

  grpc::Status Pull(grpc::ServerContext* context,
                    const v1::CopyRequest* request,
                    v1::Inventory* response) override {
    const auto handle = [&](const Caller& caller) {
      return PullEntries(components_.storage, caller.identity, *request,
                         [&] { return context->IsCancelled(); });
    };
    return authorizer_.Serve(*context, Role::kAdminister, "pulling entries",
                             *response, handle);
  }

 private:
  Components& components_;
  Cache& cache_ = components_.storage.cache();
  const Authorizer& authorizer_;
};

}  // namespace cubind

#endif  // CUBIND_SERVER_RPC_ADMIN_SERVICE_H_
