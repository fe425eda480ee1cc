#include "cli/process.h"

#include <malloc.h>

#include <csignal>
#include <cstdlib>

namespace nnfold::cli {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet

// A new thread often starts on its parent's core, where libgomp's default spin holds it up for 5 ms or more.
// libgomp is linked statically, so this runs before it reads the environment.
[[gnu::constructor(101)]] void shorten_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) ::setenv("GOMP_SPINCOUNT", "2000", 0);
}

}  // namespace

void set_up_process() {
  // A file size limit is then an error that can be reported, and a closed pipe cannot change the status.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
#if defined(__GLIBC__)
  // Memory that goes back to the system has to be faulted in again for the next blob or block.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 4 << 20);
#endif
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace nnfold::cli
