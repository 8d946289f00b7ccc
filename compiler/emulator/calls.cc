// Special registers, synchronization, integer intrinsics and assertions.
#include <bit>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "compiler/emulator/instructions.h"

namespace cubind::emulator {
namespace {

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
  if (!source_of) return {};
  return [source_of = *source_of, up = mode == "up.i32"](Thread& thread,
                                                         uint64_t* x) {
    const auto field = [](uint64_t bits) {
      return static_cast<int>(bits & 31);
    };
    const int lane = thread.lane();
    const int segment = field(x[4] >> 8);
    const int limit = (lane & segment) | (field(x[4]) & ~segment);
    int source = source_of(lane, field(x[3]), segment);
    if (up ? source < limit : source > limit) source = lane;
    if (x[1] != UINT32_MAX) {
      return absl::UnimplementedError("a shuffle of part of a warp");
    }
    x[0] = thread.Exchange(x[2])[source];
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

Behavior DecodeCall(std::string_view name) {
  if (absl::ConsumePrefix(&name, "read.ptx.sreg."))
    return SpecialRegister(name);
  if (absl::ConsumePrefix(&name, "shfl.sync.")) return Shuffle(name);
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
  return behavior ? *behavior : DecodeFloat(name);
}

}  // namespace cubind::emulator
