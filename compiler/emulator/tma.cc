// TMA's copies of a box between a tensor and shared memory, and their groups.
#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "compiler/emulator/instructions.h"
#include "compiler/emulator/swizzle.h"
#include "compiler/emulator/tensor_map.h"

namespace cubind::emulator {
namespace {

constexpr uint32_t kTileAlignment = 128;
// Repeated, these two bytes are a NaN of every float type.
constexpr char kNanBytes[] = {'\xf7', '\x7f'};

// The part of one of the box's rows that lies inside the tensor.
struct BoxRow {
  size_t offset;  // In the box, before swizzling.
  Access access;
  char* memory;
};

// The operands of one copy, checked.
struct BoxCopy {
  uint32_t AddressInTile(uint32_t offset) const {
    return Swizzled(tile + offset, map.swizzle_bytes());
  }

  TensorMap map;
  WrittenTensorMap* written_map = nullptr;  // Null for the host's maps.
  uint32_t tile;
  uint32_t bytes;
  std::vector<BoxRow> rows;
};

absl::Status FindRows(const Launch& launch, std::span<const int64_t> corner,
                      bool stores, BoxCopy& copy) {
  const TensorMap& map = copy.map;
  const uint64_t size = map.element_bytes();
  const int64_t first = std::max<int64_t>(corner[0], 0);
  // An H200 stores whole chunks, even where a row ends within one.
  const uint64_t unit = stores ? kChunkBytes / size : 1;
  const int64_t end = std::min<int64_t>(
      corner[0] + map.box[0], (map.extents[0] + unit - 1) / unit * unit);
  const uint64_t row_bytes = map.box[0] * size;
  for (uint64_t row = 0; first < end && row * row_bytes < copy.bytes; ++row) {
    Access access = {map.address + first * size, (end - first) * size, size};
    bool is_inside = true;
    for (uint32_t axis = 1, rest = row; axis < map.rank();
         rest /= map.box[axis++]) {
      const int64_t index = corner[axis] + rest % map.box[axis];
      is_inside &= index >= 0 && std::cmp_less(index, map.extents[axis]);
      access.address += index * map.strides[axis - 1];
    }
    if (!is_inside) continue;
    ASSIGN_OR_RETURN(char* memory, Locate(launch.buffers, access));
    copy.rows.push_back(
        {row * row_bytes + (first - corner[0]) * size, access, memory});
  }
  return absl::OkStatus();
}

absl::Status FetchMap(const Thread& thread, uint64_t address, BoxCopy& copy) {
  Block& block = thread.block();
  if (const auto found = block.tma.maps.find(address);
      found != block.tma.maps.end()) {
    copy.written_map = &found->second;
    if (!found->second.acquired->KnownTo(Lanes::Of(thread.id()))) {
      return absl::FailedPreconditionError(
          "a tensor map is used, but has not been acquired");
    }
  }
  ASSIGN_OR_RETURN(const char* memory,
                   Locate(block.launch.buffers,
                          {address, sizeof(TensorMap), TensorMap::kAlignment}));
  std::memcpy(&copy.map, memory, sizeof(TensorMap));
  return copy.map.Validate();
}

// `tensor` holds the map's address, and then the box's corner.
absl::StatusOr<BoxCopy> PrepareCopy(const Thread& thread,
                                    const PtxOperand& tensor, uint32_t tile,
                                    bool stores, const uint64_t* x) {
  BoxCopy copy = {.tile = tile};
  RETURN_IF_ERROR(FetchMap(thread, tensor.values[0].In(x), copy));
  const TensorMap& map = copy.map;
  if (tensor.values.size() != 1 + map.rank()) {
    return absl::InvalidArgumentError("the tensor map has another rank");
  }
  std::vector<int64_t> corner;
  uint64_t bytes = map.element_bytes();
  for (uint32_t axis = 0; axis < map.rank(); ++axis) {
    corner.push_back(static_cast<int32_t>(tensor.values[1 + axis].In(x)));
    bytes *= map.box[axis];
  }
  if (bytes > thread.block().launch.shared_bytes) {
    return absl::OutOfRangeError("the box is larger than shared memory");
  }
  copy.bytes = bytes;
  if (tile % std::max(kTileAlignment, kPatternRows * map.swizzle_bytes()) !=
      0) {
    return absl::OutOfRangeError("misaligned tile");
  }
  if (corner[0] * map.element_bytes() % int{kChunkBytes} != 0) {
    return absl::OutOfRangeError("the box starts at a misaligned element");
  }
  if (stores && std::ranges::min(corner) < 0) {
    return absl::OutOfRangeError("a TMA store starts at a negative index");
  }
  if (map.box[0] * map.element_bytes() < map.swizzle_bytes()) {
    return absl::UnimplementedError("a box that is narrower than its swizzle");
  }
  RETURN_IF_ERROR(FindRows(thread.block().launch, corner, stores, copy));
  return copy;
}

// The copy needs its map until `map_read`, and its rows until `done`.
absl::Status RecordCopy(Thread& thread, const BoxCopy& copy, AccessKind kind,
                        const Completion& map_read, const Completion& done) {
  if (copy.written_map != nullptr) copy.written_map->users.push_back(&map_read);
  std::vector<Access> rows;
  rows.reserve(copy.rows.size());
  for (const BoxRow& row : copy.rows) rows.push_back(row.access);
  return thread.StartTransfer(kind, std::move(rows), done);
}

// To nearest, with ties to even.
void RoundAllToTf32(std::span<char> bytes) {
  constexpr uint32_t kExponent = 0x7f800000;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[at], sizeof(bits));
    if ((bits & kExponent) == kExponent) continue;
    bits = (bits + 0xfff + (bits >> 13 & 1)) & kTf32Bits;
    std::memcpy(&bytes[at], &bits, sizeof(bits));
  }
}

absl::Status LoadBox(Thread& thread, const BoxCopy& copy, uint32_t mbarrier) {
  std::vector<char> box(copy.bytes);
  if (copy.map.fills_with_nan != 0) {
    for (size_t at = 0; at < box.size(); ++at) box[at] = kNanBytes[at % 2];
  }
  for (const BoxRow& row : copy.rows) {
    std::memcpy(&box[row.offset], row.memory, row.access.size);
  }
  if (copy.map.type_name() == "tf32") RoundAllToTf32(box);

  Block& block = thread.block();
  ASSIGN_OR_RETURN(const Completion* done,
                   block.mbarriers.Deliver(thread.id(), mbarrier, copy.bytes));
  for (uint32_t at = 0; at < copy.bytes; at += kChunkBytes) {
    RETURN_IF_ERROR(block.shared.AsyncWrite(
        Lanes::Of(thread.id()), copy.AddressInTile(at), *done, &box[at]));
  }
  return RecordCopy(thread, copy, AccessKind::kLoad, *done, *done);
}

// Returns nothing for a pair that the PTX manual does not list, and for the
// bitwise operations on s64, which are illegal instructions on an H200.
AtomicUpdate FindReduction(std::string_view operation, std::string_view type) {
  const bool is_half = type == "f16" || type == "bf16";
  const bool is_word =
      type == "u32" || type == "s32" || type == "u64" || type == "s64";
  const bool is_listed =
      operation == "add"
          ? is_half || type == "f32" || (is_word && type != "s64")
      : operation == "min" || operation == "max" ? is_half || is_word
      : operation == "inc" || operation == "dec"
          ? type == "u32"
          : is_word && type != "s64" && operation != "exch";
  return is_listed ? FindAtomicUpdate(operation, type) : nullptr;
}

// `operation` is empty for a plain store.
absl::Status StoreBox(Thread& thread, const BoxCopy& copy,
                      std::string_view operation) {
  const AtomicUpdate update =
      operation.empty() ? [](uint64_t, uint64_t value) { return value; }
                        : FindReduction(operation, copy.map.type_name());
  if (!update) {
    return absl::InvalidArgumentError(absl::StrCat(
        "TMA cannot reduce ", copy.map.type_name(), " by ", operation));
  }
  Block& block = thread.block();
  BulkGroup& group = block.tma.stores[thread.id()].open;
  if (group.read == nullptr) {
    group = {block.completions.Add(), block.completions.Add()};
  }
  std::vector<char> box(copy.bytes);
  for (uint32_t at = 0; at < copy.bytes; at += kChunkBytes) {
    RETURN_IF_ERROR(block.shared.AsyncRead(
        Lanes::Of(thread.id()), copy.AddressInTile(at), *group.read, &box[at]));
  }
  const size_t size = copy.map.element_bytes();
  for (const BoxRow& row : copy.rows) {
    for (size_t at = 0; at < row.access.size; at += size) {
      uint64_t old = 0, value = 0;
      std::memcpy(&old, row.memory + at, size);
      std::memcpy(&value, &box[row.offset + at], size);
      value = update(old, value);
      std::memcpy(row.memory + at, &value, size);
    }
  }
  return RecordCopy(
      thread, copy,
      operation.empty() ? AccessKind::kStore : AccessKind::kAtomicUpdate,
      *group.read, *group.written);
}

// `name` is what follows "tensor.", such as "2d.global.shared.add.bulk_group".
Behavior DecodeBoxCopy(std::string_view name, bool reduces,
                       const PtxInstruction& in) {
  const size_t rank = name.front() - '0';
  const std::string form = absl::StrReplaceAll(
      name.substr(1), {{".tile", ""}, {".shared::cluster", ".shared"}});
  const auto has_rank = [&](int i) {
    return in.operands[i].values.size() == 1 + rank;
  };
  if (form == "d.shared.global.mbarrier::complete_tx::bytes" && !reduces &&
      in.Has("aaa") && has_rank(1)) {
    return [in](Thread& thread, uint64_t* x) -> absl::Status {
      ASSIGN_OR_RETURN(const BoxCopy copy,
                       PrepareCopy(thread, in.operands[1], in[0].In(x),
                                   /*stores=*/false, x));
      return LoadBox(thread, copy, in[2].In(x));
    };
  }
  std::string_view operation = form;
  if (!absl::ConsumePrefix(&operation, "d.global.shared") ||
      !absl::ConsumeSuffix(&operation, ".bulk_group") ||
      absl::ConsumePrefix(&operation, ".") != reduces || !in.Has("aa") ||
      !has_rank(0)) {
    return {};
  }
  return [in, operation = std::string(operation)](Thread& thread,
                                                  uint64_t* x) -> absl::Status {
    ASSIGN_OR_RETURN(
        const BoxCopy copy,
        PrepareCopy(thread, in.operands[0], in[1].In(x), /*stores=*/true, x));
    return StoreBox(thread, copy, operation);
  };
}

absl::Status CommitStores(Thread& thread, uint64_t*) {
  BulkGroups& groups = thread.block().tma.stores[thread.id()];
  groups.committed.push_back(std::exchange(groups.open, {}));
  return absl::OkStatus();
}

Behavior AwaitStores(const PtxValue& count, bool only_reads) {
  return [=](Thread& thread, uint64_t* x) {
    Block& block = thread.block();
    std::deque<BulkGroup>& groups = block.tma.stores[thread.id()].committed;
    const Lanes lane = Lanes::Of(thread.id());
    for (size_t i = 0; i + count.In(x) < groups.size(); ++i) {
      if (groups[i].read == nullptr) continue;
      block.completions.Observe(*groups[i].read, lane);
      if (!only_reads) block.completions.Observe(*groups[i].written, lane);
    }
    while (groups.size() > count.In(x) &&
           (!only_reads || groups.front().read == nullptr)) {
      groups.pop_front();
    }
    return absl::OkStatus();
  };
}

}  // namespace

Behavior DecodeTma(const PtxInstruction& instruction) {
  std::string_view name = instruction.opcode;
  const bool reduces =
      absl::ConsumePrefix(&name, "cp.reduce.async.bulk.tensor.");
  if (reduces || absl::ConsumePrefix(&name, "cp.async.bulk.tensor.")) {
    return name.empty() ? nullptr : DecodeBoxCopy(name, reduces, instruction);
  }
  if (name == "cp.async.bulk.commit_group") return CommitStores;
  const bool only_reads = absl::ConsumeSuffix(&name, ".read");
  if (name == "cp.async.bulk.wait_group" && instruction.Has("v")) {
    return AwaitStores(instruction[0], only_reads);
  }
  return {};
}

}  // namespace cubind::emulator
