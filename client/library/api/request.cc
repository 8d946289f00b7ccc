#include <new>
#include <string>
#include <utility>

#include "client/library/api/handles.h"
#include "cubind.h"

using cubind::client::Bytes;
using cubind::client::CompileRequest;
using cubind::client::Edit;

cubind_request* cubind_request_new() {
  return new (std::nothrow) cubind_request;
}

void cubind_request_set_input(cubind_request* request, int kind,
                              const void* text, size_t size) {
  const char* bytes = Bytes(text, size);
  const auto body = [&](CompileRequest& value) {
    value.kind = kind;
    value.ir.assign(bytes, size);
    value.ir_key.clear();
  };
  Edit(request, body, bytes);
}

void cubind_request_set_input_key(cubind_request* request, int kind,
                                  const void* key, size_t key_size) {
  const char* bytes = Bytes(key, key_size);
  const auto body = [&](CompileRequest& value) {
    value.kind = kind;
    value.ir.clear();
    value.ir_key.assign(bytes, key_size);
  };
  Edit(request, body, bytes);
}

void cubind_request_set_language(cubind_request* request, int language) {
  Edit(request, [&](CompileRequest& value) { value.language = language; });
}

void cubind_request_set_arch(cubind_request* request, const char* arch) {
  Edit(request, [&](CompileRequest& value) { value.arch = arch; }, arch);
}

void cubind_request_set_engine(cubind_request* request, int engine) {
  Edit(request, [&](CompileRequest& value) { value.engine = engine; });
}

void cubind_request_set_triton(cubind_request* request, const char* python,
                               const char* package, const char* fingerprint) {
  const auto body = [&](CompileRequest& value) {
    value.triton = {python, package, fingerprint};
  };
  Edit(request, body, python, package, fingerprint);
}

void cubind_request_set_knob(cubind_request* request, const char* name,
                             const char* value) {
  const auto body = [&](CompileRequest& self) { self.knobs[name] = value; };
  Edit(request, body, name, value);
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
    std::erase_if(value.extern_libs,
                  [&](const auto& library) { return library.first == name; });
    value.extern_libs.emplace_back(name, std::string(bytes, size));
  };
  Edit(request, body, name, bytes);
}

void cubind_request_add_header(cubind_request* request, const char* name,
                               const void* content, size_t size) {
  const char* bytes = Bytes(content, size);
  const auto body = [&](CompileRequest& value) {
    value.headers[name].assign(bytes, size);
  };
  Edit(request, body, name, bytes);
}

void cubind_request_add_nvrtc_option(cubind_request* request,
                                     const char* flag) {
  const auto body = [&](CompileRequest& value) {
    value.nvrtc_options.emplace_back(flag);
  };
  Edit(request, body, flag);
}

void cubind_request_set_driver_version(cubind_request* request,
                                       uint32_t version) {
  Edit(request, [&](CompileRequest& value) { value.driver_version = version; });
}

void cubind_request_set_timeout_ms(cubind_request* request, uint32_t ms) {
  Edit(request, [&](CompileRequest& value) {
    value.timeout = cubind::client::Milliseconds(ms);
  });
}

void cubind_request_set_ptxas(cubind_request* request, const char* path) {
  Edit(request, [&](CompileRequest& value) { value.ptxas_path = path; }, path);
}

void cubind_request_set_ptxas_digest(cubind_request* request,
                                     const char* digest) {
  const auto body = [&](CompileRequest& value) { value.ptxas_digest = digest; };
  Edit(request, body, digest);
}

void cubind_request_set_flag(cubind_request* request, int flag, int on) {
  static constexpr std::pair<int, bool CompileRequest::*> kFlags[] = {
      {CUBIND_FLAG_DISABLE_LINE_INFO, &CompileRequest::disable_line_info},
      {CUBIND_FLAG_DISABLE_PTXAS_OPT, &CompileRequest::disable_ptxas_opt},
      {CUBIND_FLAG_KEEP_SOURCE_PATHS, &CompileRequest::keep_source_paths},
      {CUBIND_FLAG_PREFER_NATIVE, &CompileRequest::prefer_native},
      {CUBIND_FLAG_CACHED_ONLY, &CompileRequest::cached_only},
      {CUBIND_FLAG_CALLER_REPORTS, &CompileRequest::caller_reports}};
  Edit(request, [&](CompileRequest& value) {
    for (const auto& [known, field] : kFlags) {
      if (flag != known) continue;
      value.*field = on != 0;
      return;
    }
    request->Reject("the request has a flag that this release does not know");
  });
}

void cubind_request_emit(cubind_request* request, const char* stage) {
  const auto body = [&](CompileRequest& value) {
    value.emit.emplace_back(stage);
  };
  Edit(request, body, stage);
}

void cubind_request_free(cubind_request* request) { delete request; }
