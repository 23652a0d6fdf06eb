// Moves ranges of device memory together, so that one transfer takes them and nothing else.
// KernelDevice.downloadPacked launches this kernel.
#include "warp.cuh"

namespace fg::pack {

struct Packing {
  const uint8_t* const* ranges;
  const int64_t* starts;  // One more than there are ranges.
  uint8_t* output;
};

FG_INLINE void pack(const Packing& p, int32_t range, Warp warp) {
  warp.copy(p.output + p.starts[range], p.ranges[range], int32_t(p.starts[range + 1] - p.starts[range]));
}

}  // namespace fg::pack

FG_WARP_KERNEL(pack_ranges, fg::pack::Packing, fg::pack::pack)
