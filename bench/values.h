// Benchmarks make their own weights, so that a device needs only the binary.
#pragma once

#include <benchmark/benchmark.h>

#include <bit>
#include <cstdint>
#include <type_traits>

#include "base/machine.h"
#include "base/random.h"

namespace nnfold::bench {

// Seeded values with magnitudes from 0.5 to 1, aligned like the product's buffers.
template <class T>
class Values {
 public:
  explicit Values(std::size_t count) : data_(memory_.get<T>(static_cast<std::int64_t>(count))) {
    for (std::size_t i = 0; i < count; ++i) {
      const float unit = random_unit(1, static_cast<std::uint32_t>(i));
      if constexpr (std::is_same_v<T, float>) {
        data_[i] = 0.75F + 0.25F * unit;
      } else {
        data_[i] = static_cast<T>(0x3800U | (std::bit_cast<std::uint32_t>(unit) >> 13U & 0x3FFU));
      }
    }
  }
  [[nodiscard]] T* data() const { return data_; }

 private:
  Scratch memory_;
  T* data_;
};

template <class Work>
void measure_bytes(benchmark::State& state, std::size_t bytes, const Work& work) {
  for ([[maybe_unused]] auto iteration : state) {
    work();
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
}

}  // namespace nnfold::bench
