// Values that clients make, and the claims on them.
#include <string>
#include <utility>
#include <variant>

#include "client/library/api/handles.h"
#include "cubind.h"

using cubind::client::Bytes;
using cubind::client::Claim;
using cubind::client::Guard;
using cubind::client::SetOut;
using cubind::client::Status;
using cubind::client::StatusOr;
using cubind::client::ToError;
using cubind::client::Value;

static cubind_error* DeliverValue(StatusOr<Value> value, cubind_value** out,
                                  int origin = 0) {
  if (!value.ok()) return ToError(value.status());
  if (*value && out != nullptr)
    *out = new cubind_value{**std::move(value), origin};
  return nullptr;
}

cubind_error* cubind_find(cubind_client* client, const void* key,
                          size_t key_size, cubind_value** out) {
  SetOut(out, nullptr);
  const char* name = Bytes(key, key_size);
  const auto body = [&] {
    int origin = 0;
    StatusOr<Value> value = client->Find({name, key_size}, nullptr, &origin);
    return DeliverValue(std::move(value), out, origin);
  };
  return Guard(body, client, name, out);
}

cubind_error* cubind_find_or_claim(cubind_client* client, const void* key,
                                   size_t key_size, cubind_value** out,
                                   cubind_claim** claim) {
  SetOut(out, nullptr);
  SetOut(claim, nullptr);
  const char* name = Bytes(key, key_size);
  const auto body = [&]() -> Status {
    int origin = 0;
    ASSIGN_OR_RETURN(auto answer,
                     client->FindOrClaim({name, key_size}, nullptr, &origin));
    if (Claim* granted = std::get_if<Claim>(&answer)) {
      *claim = new cubind_claim{std::move(*granted)};
    } else {
      *out = new cubind_value{std::get<std::string>(std::move(answer)), origin};
    }
    return {};
  };
  return Guard(body, client, name, out, claim);
}

cubind_error* cubind_store(cubind_client* client, const void* key,
                           size_t key_size, const void* value,
                           size_t value_size, cubind_value** out) {
  return cubind_store_with_options(client, key, key_size, value, value_size,
                                   /*kernel_name=*/"", /*replace=*/0, out);
}

cubind_error* cubind_store_with_options(cubind_client* client, const void* key,
                                        size_t key_size, const void* value,
                                        size_t value_size,
                                        const char* kernel_name, int replace,
                                        cubind_value** out) {
  SetOut(out, nullptr);
  const char* name = Bytes(key, key_size);
  const char* bytes = Bytes(value, value_size);
  const auto body = [&] {
    return DeliverValue(client->Store({name, key_size}, {bytes, value_size},
                                      {kernel_name, replace != 0}),
                        out);
  };
  return Guard(body, client, name, bytes, kernel_name);
}

const void* cubind_value_bytes(const cubind_value* value, size_t* size) {
  SetOut(size, value->size());
  return value->data();
}

int cubind_value_origin(const cubind_value* value) { return value->origin; }

void cubind_value_free(cubind_value* value) { delete value; }

void cubind_claim_free(cubind_claim* claim) { delete claim; }
