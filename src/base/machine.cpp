#include "base/machine.h"

#include <omp.h>

#include <atomic>
#include <exception>
#include <mutex>

#include "base/error.h"
#include "base/limits.h"
#include "kernels/dispatch.h"

namespace nnfold {

Machine select_machine(const std::string& isa, int threads) {
  const auto tables = kernels::supported();
  if (tables.empty()) fail("this CPU lacks NEON with VFPv4, which nnfold needs");
  if (threads < 0 || threads > limits::kThreads) fail("threads must be from 1 to {}", limits::kThreads);
  if (threads == 0) threads = std::min(omp_get_max_threads(), 8);  // More only queue for the file system.
  if (isa.empty()) return {tables.back(), threads};
  std::string names;
  for (const kernels::Kernels* table : tables) {
    if (isa == table->name) return {table, threads};
    names += fmt::format("{}{}", names.empty() ? "" : ", ", table->name);
  }
  fail("this CPU cannot run the ISA '{}'; it has {}", isa, names);
}

void run_in_parallel(const Machine& machine, std::int64_t count,
                     const std::function<void(std::int64_t, int)>& task) {
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<std::int64_t> failed_at = count;
#pragma omp parallel for schedule(dynamic) num_threads(machine.threads)
  for (std::int64_t i = 0; i < count; ++i) {
    if (i > failed_at) continue;
    try {
      task(i, omp_get_thread_num());
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (i < failed_at) {
        failed_at = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

std::size_t memory_size(std::int64_t count) {
  if (count < 0 || static_cast<std::uint64_t>(count) > SIZE_MAX / 2) throw std::bad_alloc();
  return static_cast<std::size_t>(count);
}

std::byte* Scratch::reserve(std::int64_t bytes) {
  constexpr std::size_t kLine = 64;
  if (bytes > size_) {
    size_ = 0;
    memory_.reset();
    memory_.reset(new std::byte[memory_size(bytes) + kLine]);
    aligned_ = memory_.get() + (kLine - reinterpret_cast<std::uintptr_t>(memory_.get()) % kLine);
    size_ = bytes;
  }
  return aligned_;
}

}  // namespace nnfold
