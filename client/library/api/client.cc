// Clients, their settings, and the calls that concern the daemon itself.
#include <new>
#include <utility>

#include "base/version.h"
#include "client/library/api/handles.h"
#include "client/library/calls/daemon_variables.h"
#include "cubind.h"

using cubind::client::At;
using cubind::client::Config;
using cubind::client::Edit;
using cubind::client::Guard;
using cubind::client::SetOut;
using cubind::client::Status;

const char* cubind_version() { return cubind::kVersion; }

cubind_config* cubind_config_new() { return new (std::nothrow) cubind_config; }

void cubind_config_set_address(cubind_config* config, const char* address) {
  Edit(config, [&](Config& value) { value.address = address; }, address);
}

void cubind_config_set_cache_dir(cubind_config* config, const char* path) {
  Edit(config, [&](Config& value) { value.cache_dir = path; }, path);
}

void cubind_config_set_token(cubind_config* config, const char* token) {
  Edit(config, [&](Config& value) { value.token = token; }, token);
}

void cubind_config_set_ping_timeout_ms(cubind_config* config, uint32_t ms) {
  Edit(config, [&](Config& value) {
    if (ms == 0) config->Reject("the ping timeout must be positive");
    value.ping_timeout = cubind::client::Milliseconds(ms);
  });
}

void cubind_config_set_direct(cubind_config* config, int on) {
  Edit(config, [&](Config& value) { value.may_compile_directly = on != 0; });
}

void cubind_config_free(cubind_config* config) { delete config; }

cubind_error* cubind_client_new(const cubind_config* config,
                                cubind_client** out) {
  SetOut(out, nullptr);
  const auto body = [&]() -> Status {
    const cubind_config chosen = config ? *config : cubind_config();
    RETURN_IF_ERROR(chosen.status());
    ASSIGN_OR_RETURN(auto settings, ResolveSettings(chosen.value));
    *out = new cubind_client(std::move(settings));
    return {};
  };
  return Guard(body, out);
}

const char* cubind_client_address(const cubind_client* client) {
  return client->settings().address.text.c_str();
}

const char* cubind_client_cache_dir(const cubind_client* client) {
  const auto& settings = client->settings();
  return settings.named_address ? nullptr : settings.cache_dir.c_str();
}

void cubind_client_free(cubind_client* client) { delete client; }

cubind_error* cubind_check_settings(cubind_client* client) {
  return Guard([&] { return CheckDaemonVariables(client->settings()); },
               client);
}

static cubind_error* Ping(cubind_client* client, bool describe_native,
                          cubind_daemon_info** out) {
  SetOut(out, nullptr);
  const auto body = [&]() -> Status {
    ASSIGN_OR_RETURN(auto info, client->Ping(describe_native));
    if (out != nullptr) *out = new cubind_daemon_info{std::move(info)};
    return {};
  };
  return Guard(body, client);
}

cubind_error* cubind_ping(cubind_client* client, cubind_daemon_info** out) {
  return Ping(client, /*describe_native=*/false, out);
}

cubind_error* cubind_describe(cubind_client* client, cubind_daemon_info** out) {
  return Ping(client, /*describe_native=*/true, out);
}

const char* cubind_daemon_info_version(const cubind_daemon_info* info) {
  return info->version.c_str();
}

int64_t cubind_daemon_info_pid(const cubind_daemon_info* info) {
  return info->pid;
}

size_t cubind_daemon_info_arch_count(const cubind_daemon_info* info) {
  return info->archs.size();
}

const char* cubind_daemon_info_arch(const cubind_daemon_info* info,
                                    size_t index) {
  const auto* arch = At(info->archs, index);
  return arch ? arch->c_str() : nullptr;
}

const char* cubind_daemon_info_native_fingerprint(
    const cubind_daemon_info* info) {
  return info->native_fingerprint.c_str();
}

uint32_t cubind_daemon_info_cuda_version(const cubind_daemon_info* info) {
  return info->cuda_version;
}

void cubind_daemon_info_free(cubind_daemon_info* info) { delete info; }

cubind_error* cubind_get_stats(cubind_client* client, cubind_stats** out) {
  SetOut(out, nullptr);
  const auto body = [&]() -> Status {
    ASSIGN_OR_RETURN(auto stats, client->GetStats());
    *out = new cubind_stats{std::move(stats)};
    return {};
  };
  return Guard(body, client, out);
}

int cubind_stats_daemon_running(const cubind_stats* stats) {
  return stats->daemon_running;
}

size_t cubind_stats_count(const cubind_stats* stats) {
  return stats->counters.size();
}

const char* cubind_stats_name(const cubind_stats* stats, size_t index) {
  const auto* counter = At(stats->counters, index);
  return counter ? counter->name.c_str() : nullptr;
}

uint64_t cubind_stats_value(const cubind_stats* stats, size_t index) {
  const auto* counter = At(stats->counters, index);
  return counter ? counter->value : 0;
}

void cubind_stats_free(cubind_stats* stats) { delete stats; }

cubind_error* cubind_stop(cubind_client* client) {
  return Guard([&] { return client->Stop(); }, client);
}
