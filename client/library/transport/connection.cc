#include "client/library/transport/connection.h"

#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <new>
#include <utility>

namespace cubind::client {
namespace {

// With these sizes, a typical call is one frame and one write in each
// direction, and no reply waits for a window update.
constexpr size_t kWriteSize = 128 << 10;
constexpr int32_t kWindowSize = 1 << 30;
constexpr int32_t kLargestFrame = (1 << 24) - 1;

// The timeout is counted in poll intervals, not by the clock, so that a job
// that was suspended together with its daemon does not report it as frozen.
constexpr int kPingsPerTimeout = 5;

// Current daemons fail their own stalled calls, but older ones do not. The
// margin lets a current daemon answer before the client gives up.
Milliseconds LimitOfQuickCall(Milliseconds ping_timeout) {
  return ping_timeout + std::chrono::seconds(5);
}

std::string_view Text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size()};
}

// Returns the cubind-process header, which service.proto defines.
std::string NameOfThisProcess() {
  struct stat pid_namespace = {};
  stat("/proc/self/ns/pid", &pid_namespace);
  return std::to_string(pid_namespace.st_ino) + ':' + std::to_string(getpid());
}

Status Check(nghttp2_ssize result) {
  if (result >= 0) return {};
  const bool no_memory =
      result == NGHTTP2_ERR_NOMEM || result == NGHTTP2_ERR_CALLBACK_FAILURE;
  return {no_memory ? CUBIND_ERROR_OUT_OF_MEMORY : CUBIND_ERROR_UNREACHABLE,
          std::string("HTTP/2: ") + nghttp2_strerror(result)};
}

}  // namespace

// There is one stream at a time, so every event belongs to `call_`.
struct Connection::Callbacks {
  // No exception may unwind through nghttp2's C frames.
  template <typename Handler>
  static int Deliver(void* self, Handler handler) {
    try {
      handler(*static_cast<Connection*>(self)->call_);
      return 0;
    } catch (const std::bad_alloc&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame*,
                      const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t,
                      void* self) {
    return Deliver(self, [&](UnaryCall& call) {
      call.OnHeader(Text(name, name_size), Text(value, value_size));
    });
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t, const uint8_t* data,
                    size_t size, void* self) {
    return Deliver(self,
                   [&](UnaryCall& call) { call.OnData(Text(data, size)); });
  }

  static int OnClose(nghttp2_session*, int32_t, uint32_t, void* self) {
    static_cast<Connection*>(self)->call_ended_ = true;
    return 0;
  }

  // nghttp2 lowers this to what the peer allows.
  static nghttp2_ssize FrameSize(nghttp2_session*, uint8_t, int32_t, int32_t,
                                 int32_t, uint32_t, void*) {
    return kWriteSize;
  }

  static nghttp2_ssize ReadBody(nghttp2_session*, int32_t, uint8_t* buffer,
                                size_t size, uint32_t* flags,
                                nghttp2_data_source*, void* self) {
    UnaryCall& call = *static_cast<Connection*>(self)->call_;
    size = call.ReadBody({reinterpret_cast<char*>(buffer), size});
    if (call.body_sent()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return size;
  }
};

Connection::Connection(std::unique_ptr<Socket> socket, const std::string& token)
    : socket_(std::move(socket)),
      authorization_(token.empty() ? "" : "Bearer " + token),
      process_(NameOfThisProcess()) {}

Connection::~Connection() { nghttp2_session_del(session_); }

StatusOr<std::string> Connection::Call(const Method& method,
                                       std::string_view request,
                                       Milliseconds ping_timeout,
                                       bool starts_daemon) {
  if (session_ == nullptr) RETURN_IF_ERROR(StartSession());
  call_.emplace(request);
  call_ended_ = false;
  RETURN_IF_ERROR(Submit(method.path, ping_timeout, starts_daemon));

  const Milliseconds interval =
      std::max(ping_timeout / kPingsPerTimeout, Milliseconds(1));
  int silent_intervals = 0;
  Milliseconds waited{0};
  RETURN_IF_ERROR(Flush());
  while (!call_ended_) {
    if (method.stays_open && call_->replied_empty()) return std::string();
    if (!nghttp2_session_want_read(session_)) {
      return Status(CUBIND_ERROR_UNREACHABLE, "the HTTP/2 session ended");
    }
    const bool is_ready =
        socket_->Wait(outbox_.empty() ? POLLIN : POLLIN | POLLOUT, interval);
    if (!is_ready) {
      RETURN_IF_ERROR(Deadline::CheckThisThread());
      if (socket_->inherited()) {
        return Status(CUBIND_ERROR_UNREACHABLE,
                      "the process forked during the call");
      }
      waited += interval;
    }
    if (is_ready) {
      // Room to write also shows that the peer is alive, since it has been
      // reading.
      silent_intervals = 0;
      RETURN_IF_ERROR(Receive());
    } else if (++silent_intervals == 1) {
      if (method.is_quick && waited > LimitOfQuickCall(ping_timeout)) {
        return Status::Stalled(
            "it answers pings, but has been stuck on the call for " +
            std::to_string(waited.count()) + " ms");
      }
      RETURN_IF_ERROR(Check(nghttp2_submit_ping(session_, 0, nullptr)));
    } else if (silent_intervals > kPingsPerTimeout) {
      return Status(CUBIND_ERROR_FROZEN,
                    "no answer to a ping for " +
                        std::to_string(ping_timeout.count()) + " ms");
    }
    // A failed write does not matter once the whole reply has arrived.
    if (Status sent = Flush(); !sent.ok() && !call_ended_) return sent;
  }
  return std::move(*call_).Finish();
}

bool Connection::Cancel() {
  if (socket_->inherited()) return false;
  if (call_ended_) return true;
  return nghttp2_submit_rst_stream(session_, 0, stream_, NGHTTP2_CANCEL) == 0 &&
         Flush().ok() && outbox_.empty();
}

Status Connection::StartSession() {
  nghttp2_session_callbacks* callbacks = nullptr;
  RETURN_IF_ERROR(Check(nghttp2_session_callbacks_new(&callbacks)));
  nghttp2_session_callbacks_set_on_header_callback(callbacks,
                                                   Callbacks::OnHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks,
                                                            Callbacks::OnData);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks,
                                                         Callbacks::OnClose);
  nghttp2_session_callbacks_set_data_source_read_length_callback2(
      callbacks, Callbacks::FrameSize);
  const int created = nghttp2_session_client_new(&session_, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  RETURN_IF_ERROR(Check(created));

  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowSize},
      {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kLargestFrame}};
  RETURN_IF_ERROR(Check(
      nghttp2_submit_settings(session_, 0, settings, std::size(settings))));
  return Check(
      nghttp2_session_set_local_window_size(session_, 0, 0, kWindowSize));
}

Status Connection::Submit(std::string_view path, Milliseconds stall_limit,
                          bool starts_daemon) {
  const std::string milliseconds = std::to_string(stall_limit.count());
  const nghttp2_nv headers[] = {
      Header(":method", "POST"),
      Header(":scheme", "http"),
      Header(":path", path),
      Header(":authority", "localhost"),
      Header("content-type", "application/grpc"),
      Header("te", "trailers"),
      Header("cubind-process", process_),
      Header("cubind-stall-limit-ms", milliseconds),
      Header("cubind-starts-daemon", starts_daemon ? "1" : "0"),
      Header("authorization", authorization_)};
  const size_t count = std::size(headers) - (authorization_.empty() ? 1 : 0);
  const nghttp2_data_provider2 body = {.read_callback = Callbacks::ReadBody};
  stream_ = nghttp2_submit_request2(session_, nullptr, headers, count, &body,
                                    nullptr);
  return Check(stream_);
}

Status Connection::Flush() {
  do {
    while (outbox_.size() < kWriteSize) {
      const uint8_t* frame = nullptr;
      const nghttp2_ssize size = nghttp2_session_mem_send2(session_, &frame);
      RETURN_IF_ERROR(Check(size));
      if (size == 0) break;
      outbox_ += Text(frame, size);
    }
    if (outbox_.empty()) break;
    ASSIGN_OR_RETURN(const size_t sent, socket_->Send(outbox_));
    outbox_.erase(0, sent);
  } while (outbox_.empty());
  return {};
}

Status Connection::Receive() {
  ASSIGN_OR_RETURN(const size_t size, socket_->Receive(inbox_));
  return Check(nghttp2_session_mem_recv2(
      session_, reinterpret_cast<const uint8_t*>(inbox_.data()), size));
}

}  // namespace cubind::client
