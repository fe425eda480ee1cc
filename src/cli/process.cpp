#include "cli/process.h"

#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>

namespace nnfold::cli {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet

// A new thread often starts on its parent's core, where libgomp's default spin holds it up for 5 ms or more.
// libgomp is linked statically, so this runs before it reads the environment.
[[gnu::constructor(101)]] void shorten_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) ::setenv("GOMP_SPINCOUNT", "2000", 0);
}

#if defined(__GLIBC__)
void tune_heap() {
  constexpr std::size_t kMegabyte = 1 << 20, kBlock = 30 * kMegabyte;
  // Memory that goes back to the system has to be faulted in again for the next blob or block.
  mallopt(M_MMAP_THRESHOLD, kBlock + kMegabyte);
  mallopt(M_TRIM_THRESHOLD, 256 * kMegabyte);
  mallopt(M_TOP_PAD, 4 * kMegabyte);
  // Merging fast bins later misses the cache for each of a large graph's small blocks.
  mallopt(M_MXFAST, 0);
  // Page faults were a third of the time of short-rows (scripts/bench). So the heap is grown now, and gets
  // huge pages past what a small model needs.
  const std::array<void*, 2> blocks{std::malloc(kBlock), std::malloc(kBlock)};
  for (void* block : blocks) {
    const std::size_t skipped = block == blocks[0] ? 2 * kMegabyte : 0;
    std::size_t size = kBlock - skipped;
    void* start = static_cast<std::byte*>(block) + skipped;
    if (block != nullptr && std::align(64 << 10, 1, start, size) != nullptr)
      ::madvise(start, size, MADV_HUGEPAGE);
    std::free(block);
  }
}
#endif

}  // namespace

void set_up_process() {
  // A file size limit is then an error that can be reported, and a closed pipe cannot change the status.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
#if defined(__GLIBC__)
  tune_heap();
#endif
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace nnfold::cli
