// Special registers, synchronization, integer intrinsics and assertions.
#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "compiler/emulator/instructions.h"

namespace cubind::emulator {
namespace {

template <typename T>
using Table = absl::flat_hash_map<std::string_view, T>;

template <typename T>
T Find(const Table<T>& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? T{} : found->second;
}

Behavior SpecialRegister(std::string_view name) {
  if (name == "tid.x") {
    return [](Thread& thread, uint64_t* x) {
      x[0] = thread.id();
      return absl::OkStatus();
    };
  }
  const bool count = absl::ConsumePrefix(&name, "n");
  if (!absl::ConsumePrefix(&name, "ctaid.")) return {};
  return [count, axis = name.front() - 'x'](Thread& thread, uint64_t* x) {
    const Block& block = thread.block();
    x[0] = (count ? block.launch.grid : block.id).at(axis);
    return absl::OkStatus();
  };
}

bool Has(uint64_t members, int lane) { return (members >> lane & 1) != 0; }

absl::Status NotAMember() {
  return absl::FailedPreconditionError("a lane is not in the member mask");
}

// Operands: result, members, value, lane or distance, segment mask and clamp.
Behavior Shuffle(std::string_view mode) {
  using Source = int (*)(int lane, int b, int segment);
  const auto source_of =
      Find<Source>({{"up.i32", [](int lane, int b, int) { return lane - b; }},
                    {"down.i32", [](int lane, int b, int) { return lane + b; }},
                    {"bfly.i32", [](int lane, int b, int) { return lane ^ b; }},
                    {"idx.i32",
                     [](int lane, int b, int segment) {
                       return (lane & segment) | (b & ~segment);
                     }}},
                   mode);
  if (source_of == nullptr) return {};
  return [source_of, up = mode == "up.i32"](Thread& thread, uint64_t* x) {
    const auto field = [](uint64_t bits) {
      return static_cast<int>(bits & 31);
    };
    const int lane = thread.lane();
    const int segment = field(x[4] >> 8);
    const int limit = (lane & segment) | (field(x[4]) & ~segment);
    int source = source_of(lane, field(x[3]), segment);
    if (up ? source < limit : source > limit) source = lane;
    if (!Has(x[1], lane) || !Has(x[1], source)) return NotAMember();
    x[0] = thread.Exchange(x[2])[source];
    return absl::OkStatus();
  };
}

// Operands: result, value, members.
Behavior WarpReduction(std::string_view name) {
  const IntegerOperation combine = FindIntegerOperation(name);
  if (combine == nullptr) return {};
  return [combine](Thread& thread, uint64_t* x) {
    if (!Has(x[2], thread.lane())) return NotAMember();
    const WarpValues& values = thread.Exchange(x[1]);
    int64_t result = static_cast<int32_t>(x[1]);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if (lane == thread.lane() || !Has(x[2], lane)) continue;
      result = combine(result, static_cast<int32_t>(values[lane]));
    }
    x[0] = result;
    return absl::OkStatus();
  };
}

template <typename Narrow, typename Wide>
absl::Status MultiplyHigh(Thread&, uint64_t* x) {
  x[0] = Wide{static_cast<Narrow>(x[1])} * static_cast<Narrow>(x[2]) >>
         8 * sizeof(Narrow);
  return absl::OkStatus();
}

absl::Status PermuteBytes(Thread&, uint64_t* x) {
  const uint64_t bytes = x[2] << 32 | x[1];
  x[0] = 0;
  for (int i = 0; i < 4; ++i) {
    const uint64_t selector = x[3] >> 4 * i;
    const uint64_t byte = bytes >> 8 * (selector & 7) & 0xff;
    const uint64_t sign = byte >= 0x80 ? 0xff : 0;
    x[0] |= ((selector & 8) != 0 ? sign : byte) << 8 * i;
  }
  return absl::OkStatus();
}

absl::Status LowHalf(Thread&, uint64_t* x) {
  x[0] = x[1];
  return absl::OkStatus();
}

absl::Status HighHalf(Thread&, uint64_t* x) {
  x[0] = x[1] >> 32;
  return absl::OkStatus();
}

absl::Status JoinHalves(Thread&, uint64_t* x) {
  x[0] = x[2] << 32 | x[1];
  return absl::OkStatus();
}

absl::Status Barrier(Thread& thread, uint64_t*) {
  thread.WaitForBlock();
  return absl::OkStatus();
}

absl::Status Assume(Thread&, uint64_t* x) {
  return x[0] != 0 ? absl::OkStatus()
                   : absl::FailedPreconditionError("an assumption is false");
}

// Operands: message, file, line, function. The strings are the module's own.
absl::Status FailAssertion(Thread&, uint64_t* x) {
  const auto text = [x](int i) { return std::bit_cast<const char*>(x[i]); };
  return absl::AbortedError(absl::StrFormat("%s:%d: %s: assertion `%s` failed",
                                            text(1), x[2], text(3), text(0)));
}

}  // namespace

IntegerOperation FindIntegerOperation(std::string_view name) {
  using I = int64_t;
  using U = uint64_t;
  return Find<IntegerOperation>(
      {{"add", [](I a, I b) -> I { return static_cast<U>(a) + b; }},
       {"and", [](I a, I b) { return a & b; }},
       {"or", [](I a, I b) { return a | b; }},
       {"xor", [](I a, I b) { return a ^ b; }},
       {"min", [](I a, I b) { return std::min(a, b); }},
       {"max", [](I a, I b) { return std::max(a, b); }},
       {"umin", [](I a, I b) -> I { return std::min<U>(a, b); }},
       {"umax", [](I a, I b) -> I { return std::max<U>(a, b); }},
       {"exch", [](I, I b) { return b; }}},
      name);
}

Behavior DecodeCall(std::string_view name) {
  if (absl::ConsumePrefix(&name, "read.ptx.sreg."))
    return SpecialRegister(name);
  if (absl::ConsumePrefix(&name, "shfl.sync.")) return Shuffle(name);
  if (absl::ConsumePrefix(&name, "redux.sync.")) return WarpReduction(name);
  const auto behavior = Find<absl::Status (*)(Thread&, uint64_t*)>(
      {{"barrier.cta.sync.aligned.all", Barrier},
       {"mulhi.i", MultiplyHigh<int32_t, int64_t>},
       {"mulhi.ui", MultiplyHigh<uint32_t, uint64_t>},
       {"mulhi.ll", MultiplyHigh<int64_t, __int128>},
       {"mulhi.ull", MultiplyHigh<uint64_t, unsigned __int128>},
       {"prmt", PermuteBytes},
       {"d2i.lo", LowHalf},
       {"d2i.hi", HighHalf},
       {"lohi.i2d", JoinHalves},
       {"llvm.assume", Assume},
       {"__assertfail", FailAssertion}},
      name);
  return behavior != nullptr ? behavior : DecodeFloat(name);
}

}  // namespace cubind::emulator
