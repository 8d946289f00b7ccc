#include "cache/remote/valkey/connection_pool.h"

#include <algorithm>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/redis/connection.hpp>
#include <boost/redis/src.hpp>
#include <future>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace cubind::remote {
namespace {

namespace asio = boost::asio;
namespace redis = boost::redis;
using boost::system::error_code;

// This leaves room for the largest entry, kMaxValkeyEntryBytes.
constexpr size_t kMaxReplyBytes = 20 << 20;
// A connection that is silent for twice this is reconnected.
constexpr std::chrono::seconds kHealthCheckInterval{5};

// The state of one call, shared by the caller's thread and the event loop.
struct Exchange {
  void Add(const redis::resp3::node_view& node) {
    using enum redis::resp3::type;
    Replies* siblings = &replies;
    for (size_t i = 0; i < node.depth && !siblings->empty(); ++i) {
      siblings = &siblings->back().elements;
    }
    Reply& reply = siblings->emplace_back(Reply{.text{node.value}});
    if (node.data_type == null) reply.kind = Reply::Kind::kNull;
    if (node.data_type == simple_error || node.data_type == blob_error) {
      reply.kind = Reply::Kind::kError;
    }
  }

  redis::request request;
  Replies replies;
  asio::cancellation_signal abandoned;
  bool is_over = false;  // If set, emitting the signal would use freed memory.
  std::promise<absl::Status> done;
};

redis::request Hello(const std::string& user, const std::string& password) {
  redis::request request;
  if (user.empty() && password.empty()) {
    request.hello_setname("cubind");
  } else {
    request.hello_setname(user.empty() ? "default" : user, password, "cubind");
  }
  return request;
}

redis::config ConfigFor(const Options& options, const Address& address) {
  const Endpoint& endpoint = options.endpoint;
  redis::config config;
  config.addr = {address.host, address.port};
  config.use_ssl = config.sentinel.use_ssl = endpoint.uses_tls;
  config.use_setup = true;
  config.setup = Hello(endpoint.user, endpoint.password);
  if (endpoint.database != 0) config.setup.push("SELECT", endpoint.database);
  // Without reconnection, a call to a server that is down fails at once, and
  // with the cause.
  config.reconnect_wait_interval = {};
  config.health_check_interval = std::max<std::chrono::nanoseconds>(
      kHealthCheckInterval, absl::ToChronoNanoseconds(options.timeout));
  config.max_read_size = kMaxReplyBytes;
  config.read_buffer_append_size = 64 << 10;
  if (!endpoint.master_name.empty()) {
    config.sentinel.master_name = endpoint.master_name;
    config.sentinel.setup = Hello("", options.sentinel_password);
    for (const Address& each : endpoint.addresses) {
      config.sentinel.addresses.push_back({each.host, each.port});
    }
  }
  return config;
}

// A Cluster or a Sentinel announces servers by addresses that certificates
// seldom have, so a certificate for any configured name is accepted.
asio::ssl::context TlsContextFor(const Options& options,
                                 const Address& address) {
  const TlsOptions& tls = options.tls;
  asio::ssl::context context(asio::ssl::context::tls_client);
  if (!options.endpoint.uses_tls) return context;
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  if (tls.authorities.empty()) {
    context.set_default_verify_paths();
    context.add_verify_path("/etc/ssl/certs");
  } else {
    context.add_certificate_authority(asio::buffer(tls.authorities));
  }
  if (!tls.certificate.empty()) {
    context.use_certificate_chain(asio::buffer(tls.certificate));
    context.use_private_key(asio::buffer(tls.key), asio::ssl::context::pem);
  }
  std::vector<std::string> names = {address.host};
  if (!tls.server_name.empty()) names.push_back(tls.server_name);
  for (const Address& each : options.endpoint.addresses) {
    names.push_back(each.host);
  }
  context.set_verify_mode(asio::ssl::verify_peer);
  context.set_verify_callback(
      [names](bool is_preverified, asio::ssl::verify_context& chain) {
        return std::ranges::any_of(names, [&](const std::string& name) {
          return asio::ssl::host_name_verification(name)(is_preverified, chain);
        });
      });
  return context;
}

// One connection, until it breaks.
struct Session {
  Session(asio::io_context& io, asio::ssl::context tls)
      : connection(io, std::move(tls),
                   redis::logger(redis::logger::level::err,
                                 [this](auto, std::string_view message) {
                                   if (first_error.empty())
                                     first_error = message;
                                 })) {}

  // Boost.Redis has no other way to set TCP_NODELAY and SNI.
  auto& stream() {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    return connection.next_layer();
#pragma GCC diagnostic pop
  }

  // The logged cause of a failure. Calls themselves only get "aborted".
  std::string first_error;
  bool has_answered = false;
  redis::connection connection;
};

}  // namespace

// Only the pool's thread uses its members, except for `io`.
class ConnectionPool::Loop {
 public:
  explicit Loop(const Options& options) : options_(options) {}

  void Start(const Address& address, std::shared_ptr<Exchange> exchange) {
    absl::StatusOr<std::shared_ptr<Session>> found = SessionFor(address);
    if (!found.ok()) return exchange->done.set_value(found.status());
    const auto on_node = [exchange](auto event, const auto& node, error_code&) {
      if (event == redis::any_adapter::parse_event::node) exchange->Add(node);
    };
    const auto on_done = [exchange, session = *found](error_code error,
                                                      size_t) {
      if (!error && !std::exchange(session->has_answered, true)) {
        error_code ignored;
        session->stream().next_layer().set_option(asio::ip::tcp::no_delay(true),
                                                  ignored);
      }
      exchange->is_over = true;
      const std::string& first_error = session->first_error;
      exchange->done.set_value(
          !error ? absl::OkStatus()
                 : absl::UnavailableError(first_error.empty()
                                              ? "the connection broke"
                                              : first_error));
    };
    (*found)->connection.async_exec(
        exchange->request,
        redis::any_adapter(redis::any_adapter::impl_t(on_node)),
        asio::bind_cancellation_slot(exchange->abandoned.slot(), on_done));
  }

  void Disconnect(const Address& address) {
    if (auto node = sessions_.extract(address)) {
      node.mapped()->connection.cancel();
    }
  }

  void Close() {
    while (!sessions_.empty()) Disconnect(sessions_.begin()->first);
    is_closed_ = true;
  }

  asio::io_context io;
  asio::executor_work_guard<asio::io_context::executor_type> work{
      io.get_executor()};
  std::promise<void> finished;

 private:
  absl::StatusOr<std::shared_ptr<Session>> SessionFor(const Address& address) {
    if (is_closed_) return absl::UnavailableError("the daemon is stopping");
    if (sessions_.contains(address)) return sessions_[address];
    std::shared_ptr<Session> session;
    try {
      session = std::make_shared<Session>(io, TlsContextFor(options_, address));
    } catch (const boost::system::system_error& error) {
      return absl::UnavailableError(error.what());
    }
    const std::string& name = options_.tls.server_name;
    SSL_set_tlsext_host_name(session->stream().native_handle(),
                             (name.empty() ? address.host : name).c_str());
    session->connection.async_run(
        ConfigFor(options_, address), [this, address, session](error_code) {
          const auto current = sessions_.find(address);
          if (current != sessions_.end() && current->second == session) {
            Disconnect(address);
          }
        });
    return sessions_[address] = session;
  }

  const Options options_;
  std::map<Address, std::shared_ptr<Session>> sessions_;
  bool is_closed_ = false;
};

ConnectionPool::ConnectionPool(const Options& options)
    : loop_(std::make_shared<Loop>(options)), thread_([loop = loop_] {
        loop->io.run();
        loop->finished.set_value();
      }) {}

ConnectionPool::~ConnectionPool() {
  Close();
  loop_->work.reset();
  // The thread may be stuck for minutes in a host name's look-up, which cannot
  // be cancelled.
  const auto state =
      loop_->finished.get_future().wait_for(std::chrono::milliseconds(500));
  state == std::future_status::ready ? thread_.join() : thread_.detach();
}

absl::StatusOr<Replies> ConnectionPool::Call(const Address& address,
                                             std::span<const Command> commands,
                                             absl::Duration timeout) {
  const auto exchange = std::make_shared<Exchange>();
  for (const Command& words : commands) {
    if (words.size() == 1) exchange->request.push(words[0]);
    exchange->request.push_range(words[0], words.begin() + 1, words.end());
  }
  std::future<absl::Status> done = exchange->done.get_future();
  asio::post(loop_->io, [loop = loop_.get(), address, exchange] {
    loop->Start(address, exchange);
  });
  if (done.wait_for(absl::ToChronoNanoseconds(timeout)) !=
      std::future_status::ready) {
    asio::post(loop_->io, [exchange] {
      if (exchange->is_over) return;
      exchange->abandoned.emit(asio::cancellation_type::terminal);
    });
    return absl::UnavailableError(
        absl::StrCat(address.ToString(), " did not answer in time"));
  }
  if (absl::Status status = done.get(); !status.ok()) return status;
  if (exchange->replies.size() == commands.size()) {
    return std::move(exchange->replies);
  }
  return absl::UnavailableError(address.ToString() + " does not speak RESP3");
}

void ConnectionPool::Disconnect(const Address& address) {
  asio::post(loop_->io,
             [loop = loop_.get(), address] { loop->Disconnect(address); });
}

void ConnectionPool::Close() {
  asio::post(loop_->io, [loop = loop_.get()] { loop->Close(); });
}

}  // namespace cubind::remote
