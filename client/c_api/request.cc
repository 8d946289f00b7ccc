#include <new>

#include "client/c_api/handles.h"
#include "cubind.h"

using cubind::client::CompileRequest;
using cubind::client::Edit;

namespace {

// No bytes need no pointer.
const char* Bytes(const void* data, size_t size) {
  return size == 0 ? "" : static_cast<const char*>(data);
}

}  // namespace

cubind_request* cubind_request_new() {
  return new (std::nothrow) cubind_request;
}

void cubind_request_set_input(cubind_request* request, int kind,
                              const void* text, size_t size) {
  const char* bytes = Bytes(text, size);
  const auto body = [&](CompileRequest& value) {
    value.kind = kind;
    value.ir.assign(bytes, size);
  };
  Edit(request, body, bytes);
}

void cubind_request_set_arch(cubind_request* request, const char* arch) {
  Edit(request, [&](CompileRequest& value) { value.arch = arch; }, arch);
}

void cubind_request_set_engine(cubind_request* request, int engine) {
  Edit(request, [&](CompileRequest& value) { value.engine = engine; });
}

void cubind_request_set_option(cubind_request* request, const char* name,
                               const char* json) {
  const auto body = [&](CompileRequest& value) { value.options[name] = json; };
  Edit(request, body, name, json);
}

void cubind_request_set_metadata(cubind_request* request, const char* json) {
  const auto body = [&](CompileRequest& value) { value.metadata_json = json; };
  Edit(request, body, json);
}

void cubind_request_add_library(cubind_request* request, const char* name,
                                const void* content, size_t size) {
  const char* bytes = Bytes(content, size);
  const auto body = [&](CompileRequest& value) {
    value.extern_libs[name].assign(bytes, size);
  };
  Edit(request, body, name, bytes);
}

void cubind_request_set_ptxas(cubind_request* request, const char* path) {
  Edit(request, [&](CompileRequest& value) { value.ptxas_path = path; }, path);
}

void cubind_request_set_flag(cubind_request* request, int flag, int on) {
  Edit(request, [&](CompileRequest& value) {
    switch (flag) {
      case CUBIND_FLAG_DISABLE_LINE_INFO:
        value.disable_line_info = on != 0;
        break;
      case CUBIND_FLAG_DISABLE_PTXAS_OPT:
        value.disable_ptxas_opt = on != 0;
        break;
      case CUBIND_FLAG_KEEP_SOURCE_PATHS:
        value.keep_source_paths = on != 0;
        break;
      default:
        request->Reject(
            "the request has a flag that this release does not know");
    }
  });
}

void cubind_request_emit(cubind_request* request, const char* stage) {
  const auto body = [&](CompileRequest& value) {
    value.emit.emplace_back(stage);
  };
  Edit(request, body, stage);
}

void cubind_request_free(cubind_request* request) { delete request; }
