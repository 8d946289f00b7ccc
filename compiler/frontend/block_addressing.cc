#include "compiler/frontend/block_addressing.h"

namespace cubind {

namespace arith = ::mlir::arith;

mlir::RankedTensorType BlockOf(mlir::Type pointer) {
  auto descriptor = llvm::dyn_cast<tt::DescriptorType>(pointer);
  return descriptor
             ? descriptor.getBlock()
             : llvm::cast<mlir::RankedTensorType>(tt::PointeesOf(pointer));
}

llvm::SmallVector<mlir::Type> FieldTypes(mlir::Type pointer) {
  mlir::Builder b(pointer.getContext());
  const mlir::RankedTensorType block = BlockOf(pointer);
  mlir::Type element = block.getElementType();
  if (element.isInteger()) element = b.getIntegerType(tt::ElementBits(element));
  llvm::SmallVector<mlir::Type> types = {
      tt::PointerType::get(b.getContext(), element)};
  types.append(2 * block.getRank(), b.getI64Type());
  if (auto descriptor = llvm::dyn_cast<tt::DescriptorType>(pointer)) {
    types.append(descriptor.getMayRound() ? 2 : 1, b.getI1Type());
  } else {
    types.append(block.getRank(), b.getI64Type());
  }
  return types;
}

BlockAddressing::BlockAddressing(TensorBuilder& builder, mlir::Type type,
                                 mlir::ValueRange fields)
    : b_(builder),
      block_(BlockOf(type)),
      is_descriptor_(llvm::isa<tt::DescriptorType>(type)),
      fields_(fields) {}

llvm::SmallVector<mlir::Value> BlockAddressing::CoordinatesFrom(
    mlir::ValueRange offsets) {
  const auto widen = [&](mlir::Value value) {
    return b_.To<arith::ExtSIOp>(b_.getI64Type(), value);
  };
  llvm::SmallVector<mlir::Value> coordinates;
  for (const auto [offset, extent] : llvm::zip(offsets, block_.getShape())) {
    const mlir::Value range = widen(b_.Range(extent));
    coordinates.push_back(b_.create<arith::AddIOp>(
        b_.Splat(widen(offset), range.getType()), range));
  }
  return coordinates;
}

BlockAddressing::Addresses BlockAddressing::At(
    mlir::ValueRange coordinates, llvm::ArrayRef<int32_t> checked) {
  const auto shape = llvm::map_to_vector(
      coordinates, [](mlir::Value line) { return ExtentsOf(line).front(); });
  Addresses all = {b_.Splat(fields_.front(), block_.clone(shape))};
  for (const int axis : llvm::seq(rank())) {
    const mlir::Value line = coordinates[axis];
    const auto field = [&](int first) {
      return b_.Splat(fields_[first + axis], line.getType());
    };
    const auto spread = [&](mlir::Value values) {
      for (const int other : llvm::seq(rank())) {
        if (other == axis) continue;
        llvm::SmallVector<int64_t> extents = ExtentsOf(values);
        extents.insert(extents.begin() + other, 1);
        values = b_.create<tt::ExpandDimsOp>(
            llvm::cast<mlir::RankedTensorType>(values.getType()).clone(extents),
            values, other);
      }
      return b_.Broadcast(values, shape);
    };
    // Triton requires that of a descriptor's last axis.
    const bool is_contiguous = is_descriptor_ && axis == rank() - 1;
    const mlir::Value distances =
        is_contiguous ? line
                      : b_.create<arith::MulIOp>(line, field(1 + rank()));
    all.pointers = b_.create<tt::AddPtrOp>(all.pointers.getType(), all.pointers,
                                           spread(distances));
    if (!llvm::is_contained(checked, axis)) continue;
    using enum arith::CmpIPredicate;
    const mlir::Value after_start =
        b_.Compare(sge, line, b_.Integer(line.getType(), 0));
    const mlir::Value before_end = b_.Compare(slt, line, field(1));
    all.mask = b_.Both(all.mask, spread(b_.Both(after_start, before_end)));
  }
  return all;
}

}  // namespace cubind
