#include "compiler/memory/Packing.h"

#include "runtime/formats/KernelAbi.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

int64_t xtc::packBuffers(llvm::ArrayRef<Lifetime *> buffers) {
  llvm::SmallVector<Lifetime *> bySize(buffers), byOffset;
  llvm::stable_sort(
      bySize, [](Lifetime *a, Lifetime *b) { return a->bytes > b->bytes; });
  int64_t size = 0;
  for (Lifetime *buffer : bySize) {
    int64_t offset = 0;
    for (Lifetime *placed : byOffset) {
      if (placed->last < buffer->first || buffer->last < placed->first)
        continue;
      if (offset + buffer->bytes <= placed->offset)
        break;
      offset = std::max<int64_t>(
          offset, llvm::alignTo(placed->offset + placed->bytes, XT_ALIGNMENT));
    }
    buffer->offset = offset;
    byOffset.insert(llvm::partition_point(byOffset,
                                          [&](Lifetime *placed) {
                                            return placed->offset < offset;
                                          }),
                    buffer);
    size = std::max(size, offset + buffer->bytes);
  }
  return size;
}
