// Counts the bits of each validity bitmap that a decode kernel has written, from which
// DecodeKernel.java gets each column's number of NULLs.
#include "kernel.cuh"

namespace fg::format {

// Must match the constant in DecodeKernel.java.
constexpr int32_t THREADS_PER_BITMAP = 256;

struct Bitmap {
  const uint32_t* words;
  int64_t count;
};

struct Parameters {
  const Bitmap* bitmaps;
  int32_t* totals;  // One for each bitmap. Zeroed before the launch.
};

FG_INLINE void count_bits(const Parameters& p, int32_t thread) {
  const Bitmap bitmap = p.bitmaps[thread / THREADS_PER_BITMAP];
  int32_t total = 0;
  for (int64_t word = thread % THREADS_PER_BITMAP; word < bitmap.count; word += THREADS_PER_BITMAP) {
    total += bit_count(bitmap.words[word]);
  }
  if (total > 0) atomic_add(&p.totals[thread / THREADS_PER_BITMAP], total);
}

}  // namespace fg::format

FG_KERNEL(count_valid, fg::format::Parameters, fg::format::count_bits)
