// Fold throughput, in bytes of input per second. The plot script parses the names.
#include <algorithm>
#include <array>
#include <chrono>
#include <string>

#include "bench/baselines.h"
#include "bench/suites.h"
#include "bench/values.h"
#include "kernels/dispatch.h"

namespace nnfold::bench {
namespace {

// Depthwise 3x3 and 5x5, 4x4 deconvolutions of 64 and 256 channels, and VGG's first fully connected layer.
constexpr std::array<std::size_t, 5> kRowLengths{9, 25, 1024, 4096, 25088};
// With their output, these fit in a level 1 cache, in a level 2 cache, in a large level 3 cache, and in none.
constexpr std::array<std::size_t, 4> kInputBytes{8U << 10U, 128U << 10U, 2U << 20U, 128U << 20U};
constexpr std::size_t kValuesPerTask = 1U << 14U;

template <class From, class To>
void measure_fold(benchmark::State& state, kernels::ScaleRows<From, To> fold, const Machine& machine,
                  std::size_t length, std::size_t bytes) {
  const std::size_t rows = bytes / sizeof(From) / length;
  const Values<From> from(rows * length);
  const Values<To> to(rows * length);
  const Values<float> gains(rows);
  const std::size_t step = machine.threads == 1 ? rows : std::max<std::size_t>(kValuesPerTask / length, 1);
  const auto start = std::chrono::steady_clock::now();
  measure_bytes(state, rows * length * sizeof(From), [&] {
    parallel_ranges(machine, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(step),
                    [&](std::int64_t begin, std::int64_t end, int /*worker*/) {
                      const auto row = static_cast<std::size_t>(begin);
                      fold(from.data() + row * length, to.data() + row * length,
                           static_cast<std::size_t>(end - begin), length, gains.data() + row);
                    });
  });
  // One thread's CPU time says nothing about several, and UseRealTime would change the name.
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (machine.threads > 1) {
    benchmark::Counter& rate = state.counters["bytes_per_second"];
    rate = {rate.value / elapsed.count(), benchmark::Counter::kDefaults, rate.oneK};
  }
}

template <class T>
std::string storage_name() {
  return "f" + std::to_string(8 * sizeof(T));
}

template <class From, class To>
void register_fold(const std::string& name, kernels::ScaleRows<From, To> fold, const Machine& machine) {
  for (const std::size_t length : kRowLengths) {
    for (const std::size_t bytes : kInputBytes) {
      if (length * sizeof(From) > bytes) continue;
      const std::string title = "Fold/" + name + "/" + storage_name<From>() + "_" + storage_name<To>() +
                                "/row:" + std::to_string(length) + "/bytes:" + std::to_string(bytes);
      benchmark::RegisterBenchmark(title.c_str(), measure_fold<From, To>, fold, machine, length, bytes);
    }
  }
}

// Where a second thread begins to pay, which is what Machine::for_work has to know.
void register_fold_threads(const kernels::Kernels* table) {
  benchmark::RegisterBenchmark("BM_FoldThreads",
                               [table](benchmark::State& state) {
                                 const Machine machine{table, static_cast<int>(state.range(1))};
                                 const auto values = static_cast<std::size_t>(state.range(0));
                                 measure_fold(state, table->scale_rows_f32_f32, machine, 4096,
                                              values * sizeof(float));
                               })
      ->ArgsProduct({benchmark::CreateRange(1 << 15, 1 << 22, 2), {1, 2}})
      ->ArgNames({"values", "workers"})
      ->UseRealTime();
}

}  // namespace

void register_fold_benchmarks(const Machine& machine) {
  for (const kernels::Kernels* table : kernels::supported()) {
    register_fold(table->name, table->scale_rows_f32_f32, machine);
    register_fold(table->name, table->scale_rows_f32_f16, machine);
    register_fold(table->name, table->scale_rows_f16_f32, machine);
    register_fold(table->name, table->scale_rows_f16_f16, machine);
  }
  register_fold("plain", plain_fold, machine);
  register_fold("stream", plain_stream, machine);
  register_fold("copy", plain_copy, machine);
  register_fold_threads(machine.kernels);
}

}  // namespace nnfold::bench
