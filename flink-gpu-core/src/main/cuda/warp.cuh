// Kernels in which a whole warp works on one item, such as a compressed block.
//
// All lanes of the warp take the same branches with the same values, and divide only loops over
// bytes among them. The host build has one lane, so the same source runs there as plain code.
#pragma once

#include "kernel.cuh"

namespace fg {

// These must match Kernel.WARP_THREADS and Kernel.BLOCK_THREADS in Java.
constexpr int32_t WARP_THREADS = 32;
constexpr int32_t BLOCK_THREADS = 128;

struct Warp {
#ifdef __CUDA_ARCH__
  static constexpr int32_t LANES = WARP_THREADS;
#else
  static constexpr int32_t LANES = 1;
#endif

  int32_t lane;

  FG_INLINE bool is_first() const { return lane == 0; }

  // Waits for all lanes, and makes what each has written visible to the others.
  FG_INLINE void sync() const {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
  }

  // Returns the first lane's value to all lanes, and synchronizes the warp.
  FG_INLINE int32_t from_first(int32_t value) const {
#ifdef __CUDA_ARCH__
    __syncwarp();
    return __shfl_sync(~0u, value, 0);
#else
    return value;
#endif
  }

  // Returns whether the condition holds in every lane, and synchronizes the warp.
  FG_INLINE bool all(bool condition) const {
#ifdef __CUDA_ARCH__
    __syncwarp();
    return __all_sync(~0u, condition);
#else
    return condition;
#endif
  }

  FG_INLINE uint32_t xor_of_all(uint32_t value) const {
#ifdef __CUDA_ARCH__
    for (int32_t step = LANES / 2; step > 0; step /= 2) value ^= __shfl_xor_sync(~0u, value, step);
#endif
    return value;
  }

  // Copies bytes, with the lanes sharing the work. The two ranges must not overlap.
  FG_INLINE void copy(uint8_t* to, const uint8_t* from, int32_t count) const {
    for (int32_t at = lane; at < count; at += LANES) to[at] = from[at];
  }
};

// Returns the calling warp's own T, in shared memory on the device. Its content is undefined at
// first.
template <typename T>
FG_INLINE T& warp_memory() {
#ifdef __CUDA_ARCH__
  __shared__ T memory[BLOCK_THREADS / WARP_THREADS];
  return memory[threadIdx.x / WARP_THREADS];
#else
  static thread_local T memory;
  return memory;
#endif
}

}  // namespace fg

// Exports `function(parameters, item, warp)` as the kernel `name`, like FG_KERNEL. Launch it with a
// warp for each item.
#ifdef __CUDACC__

#define FG_WARP_KERNEL(name, Parameters, function)                                              \
  extern "C" __global__ void name(const Parameters parameters, const int64_t threads) {         \
    const int64_t thread = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;                      \
    const fg::Warp warp{int32_t(threadIdx.x % fg::WARP_THREADS)};                               \
    if (thread < threads) function(parameters, int32_t(thread / fg::WARP_THREADS), warp);       \
  }

#else

#define FG_WARP_KERNEL(name, Parameters, function)                            \
  extern "C" void name(const Parameters* parameters, const int64_t threads) { \
    for (int32_t item = 0; item < threads / fg::WARP_THREADS; item++) {       \
      function(*parameters, item, fg::Warp{0});                               \
    }                                                                         \
  }

#endif
