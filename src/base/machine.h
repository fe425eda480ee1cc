// The kernels and threads that one call works with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "kernels/kernels.h"

namespace nnfold {

struct Machine {
  const kernels::Kernels* kernels = nullptr;
  int threads = 1;

  [[nodiscard]] Machine serial() const { return {kernels, 1}; }
  // A second thread pays from about 256K simple operations on (bench/: BM_FoldThreads).
  [[nodiscard]] Machine for_work(std::int64_t operations) const {
    return operations < (1 << 18) ? serial() : *this;
  }
};

// An empty name means the fastest ISA, and 0 threads means one per core.
Machine select_machine(const std::string& isa = {}, int threads = 0);

// Calls task(index, worker) for each index, with worker < machine.threads. Tasks are handed out one by one,
// since phones mix fast and slow cores. The exception of the lowest failed index is rethrown.
void run_in_parallel(const Machine& machine, std::int64_t count,
                     const std::function<void(std::int64_t, int)>& task);

template <class Task>
void parallel_for(const Machine& machine, std::int64_t count, const Task& task) {
  if (machine.threads > 1 && count > 1) return run_in_parallel(machine, count, std::cref(task));
  for (std::int64_t i = 0; i < count; ++i) task(i, 0);
}

// Calls task(begin, end, worker) for consecutive ranges of at most `step` that cover [0, count).
template <class Task>
void parallel_ranges(const Machine& machine, std::int64_t count, std::int64_t step, const Task& task) {
  parallel_for(machine, (count + step - 1) / step,
               [&](std::int64_t i, int worker) { task(i * step, std::min(count, (i + 1) * step), worker); });
}

// Receives the amounts done and to do, from any thread.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

// Uninitialised, cache-line aligned working memory that only grows.
class Scratch {
 public:
  template <class T>
  T* get(std::int64_t count) {
    return reinterpret_cast<T*>(reserve(count * static_cast<std::int64_t>(sizeof(T))));
  }

 private:
  std::byte* reserve(std::int64_t bytes);

  std::unique_ptr<std::byte[]> memory_;
  std::byte* aligned_ = nullptr;
  std::int64_t size_ = 0;
};

// A size as size_t; throws std::bad_alloc where a 32-bit process cannot hold that many elements.
std::size_t memory_size(std::int64_t count);

}  // namespace nnfold
