#include "targets/cpu/estimate/Work.h"

#include "targets/cpu/TileModel.h"

#include <numeric>

using namespace xtc;
using namespace xtc::cpu;
using namespace xtc::kernel;
using llvm::divideCeil;

/// The bytes of the lines that one call reaches through `access`.
static double countTouchedBytes(const Access &access,
                                const Processor &processor) {
  SmallVector<int64_t> extents =
      cast<KernelOp>(access.op->getParentOp()).getExtents();
  RankedTensorType type = access.getType();
  int64_t elementBytes = getElementBytes(type.getElementType());
  double bytes = elementBytes;
  for (auto [axis, index] : llvm::enumerate(access.indices)) {
    int64_t span = 1, count = 1, size = type.getDimSize(axis);
    for (auto [slope, extent] : llvm::zip(index.coefficients, extents)) {
      span += std::abs(slope) * (extent - 1);
      count *= slope != 0 ? extent : 1;
    }
    bool sharesLines =
        getLayout(type).getStrides()[axis] * elementBytes < processor.lineBytes;
    bytes *= std::min({span, sharesLines ? span : count, size});
  }
  return bytes;
}

/// TilingAttr says in which order a contraction comes back to its operands.
static void addRereads(ContractOp contraction, const Processor &processor,
                       proto::Work &work) {
  TilingAttr tiling = contraction.getScheduleAttr();
  TileFactors factors(contraction, *contraction.getVectorLoop());
  auto add = [&](double bytes, double distance) {
    proto::Work::Reread &reread = *work.add_rereads();
    reread.set_bytes(bytes);
    reread.set_distance(distance);
  };
  int64_t element = getElementBytes(factors.vectors.getType().getElementType());
  int64_t columns = contraction.getLoops()[*contraction.getVectorLoop()],
          width = tiling.getVectors() * processor.getLanes(),
          steps = llvm::product_of(tiling.getChunks().asArrayRef());
  double stripSteps =
      double(llvm::product_of(KernelOp(contraction).getExtents())) / columns /
      tiling.getHeight() * factors.scalars.getShareInside() *
      factors.vectors.getShareInside();

  // Each strip passes over a block of vectors, and each tile over the scalars.
  int64_t block = steps * tiling.getColumns() * element;
  add(stripSteps * llvm::alignTo(columns, width) * element, block);
  int64_t stride = std::abs(factors.scalars.getStride(
                       tiling.getReductions().asArrayRef().back())) *
                   element;
  int64_t stepBytes =
      std::clamp(stride, tiling.getHeight() * element, processor.lineBytes);
  // Lines that are an even number apart use only some of the sets.
  int64_t crowding = stride % processor.lineBytes != 0 || stride == 0
                         ? 1
                         : std::gcd(stride / processor.lineBytes, 64);
  int64_t blocks = divideCeil(columns, tiling.getColumns());
  add(stripSteps * stepBytes * (divideCeil(columns, width) - blocks),
      steps * (stepBytes * crowding + width * element));
  if (stride > element)
    add(stripSteps * stepBytes * blocks, block + steps * stepBytes * crowding);

  // Each block of columns reads all scalars, and each run all its vectors.
  int64_t threads = getSlices(contraction) ? 1 : processor.threads;
  double scalars = countTouchedBytes(factors.scalars, processor),
         vectors = countTouchedBytes(factors.vectors, processor);
  add(scalars * (blocks - 1),
      scalars * std::min<int64_t>(blocks, threads) / threads + block);
  int64_t runs = divideCeil(tiling.getGroup(), tiling.getRun()), batch = 1;
  for (auto [loop, extent] : llvm::enumerate(contraction.getLoops()))
    if (factors.vectors.uses(loop) && loop != contraction.getVectorLoop())
      batch *= extent;
  add(vectors * (runs - 1), (vectors / blocks + scalars / runs) / batch);
}

proto::Work cpu::describeWork(plan::KernelOp kernel, int64_t tasks,
                              const Processor &processor) {
  proto::Work work;
  work.set_tasks(tasks);
  KernelOp nest = kernel.getNest();
  SmallVector<Access, 4> accesses = getAccesses(nest);
  for (Value tensor : kernel.getBuffers()) {
    proto::Work::Buffer &buffer = *work.add_buffers();
    RankedTensorType type = getTensorType(tensor);
    uint64_t bytes =
        type.getNumElements() * getElementBytes(type.getElementType());
    uint64_t touched = 0, fetched = 0;
    for (const Access &access : accesses)
      if (access.tensor == tensor)
        touched += countTouchedBytes(access, processor);
    for (FetchOp fetch : nest.getEpilogue().getOps<FetchOp>())
      fetched += fetch.getTensor() == tensor ? fetch.getBytes() : 0;
    buffer.set_bytes(bytes);
    buffer.set_touched(std::min(touched, bytes));
    buffer.set_fetched(fetched);
    buffer.set_written(isa<OpResult>(tensor));
    buffer.set_accumulates(buffer.written() &&
                           getStores(tensor).front().getAdds());
  }
  if (auto contraction = dyn_cast<ContractOp>(nest.getOperation()))
    addRereads(contraction, processor, work);
  return work;
}
