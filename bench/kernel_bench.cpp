// The kernels of the verifier and the executor, on one thread and within cache.
#include <array>
#include <string>
#include <vector>

#include "bench/suites.h"
#include "bench/values.h"
#include "kernels/dispatch.h"

namespace nnfold::bench {
namespace {

using kernels::Kernels;

constexpr std::size_t kBlockValues = 1U << 15U;
constexpr std::array<std::int64_t, 6> kVerifiedRows{8, 9, 25, 64, 576, 25088};

std::size_t argument(const benchmark::State& state, std::size_t index) {
  return static_cast<std::size_t>(state.range(index));
}

std::size_t rows_in_block(std::size_t length) { return std::max<std::size_t>(kBlockValues / length, 4); }

// With `transposed`, b has a row for each column of c.
void measure_product(benchmark::State& state, void (*multiply)(const kernels::MatrixProduct&), std::size_t m,
                     std::size_t n, std::size_t k, bool transposed) {
  const Values<float> a(m * k);
  const Values<float> b(k * n + kernels::kMostLanes);
  const Values<float> c(m * n);
  const kernels::MatrixProduct product{a.data(), k, b.data(), transposed ? k : n, c.data(), n, m, n, k};
  measure_bytes(state, m * k * sizeof(float), [&] { multiply(product); });
  state.counters["flops"] = {2.0 * static_cast<double>(m * n * k),
                             benchmark::Counter::kIsIterationInvariantRate};
}

void measure_multiply(benchmark::State& state, const Kernels* table) {
  measure_product(state, table->multiply_f32, argument(state, 0), argument(state, 1), argument(state, 2),
                  false);
}

void measure_multiply_transposed(benchmark::State& state, const Kernels* table) {
  const std::size_t length = argument(state, 0);
  measure_product(state, table->multiply_transposed_f32, rows_in_block(length), argument(state, 1), length,
                  true);
}

void measure_compare(benchmark::State& state, const Kernels* table) {
  const std::size_t length = argument(state, 0);
  const std::size_t rows = rows_in_block(length);
  const Values<float> original(rows * length);
  const Values<float> actual(rows * length);
  const Values<float> gains(rows);
  std::vector<kernels::RowComparison> results(rows);
  measure_bytes(state, rows * length * sizeof(float), [&] {
    table->compare_rows_f32(original.data(), actual.data(), rows, length, gains.data(), 1e-30F,
                            results.data());
  });
}

void measure_widen(benchmark::State& state, const Kernels* table) {
  const Values<kernels::Half> from(kBlockValues);
  const Values<float> to(kBlockValues);
  measure_bytes(state, kBlockValues * sizeof(kernels::Half),
                [&] { table->widen_f16(from.data(), to.data(), kBlockValues); });
}

}  // namespace

void register_kernel_benchmarks() {
  const std::vector<std::int64_t> lengths(kVerifiedRows.begin(), kVerifiedRows.end());
  for (const Kernels* table : kernels::supported()) {
    const auto add = [table](const std::string& kernel, auto measure) {
      return benchmark::RegisterBenchmark((kernel + "/" + table->name).c_str(), measure, table);
    };
    add("Multiply", measure_multiply)->ArgNames({"m", "n", "k"})->Args({96, 64, 64})->Args({96, 64, 576});
    add("MultiplyTransposed", measure_multiply_transposed)
        ->ArgNames({"row", "n"})
        ->ArgsProduct({lengths, {1, 3, 6}});
    add("Compare", measure_compare)->ArgNames({"row"})->ArgsProduct({lengths});
    add("Widen", measure_widen);
  }
}

}  // namespace nnfold::bench
