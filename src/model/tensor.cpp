#include "model/tensor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "kernels/dispatch.h"

namespace nnfold {
namespace {

constexpr std::int64_t kTableEntries = 256;

// Reads narrow elements through a buffer that stays in cache, and hands each batch to `widen`.
template <class Narrow, class Widen>
void read_narrow(const ByteSource& source, std::int64_t offset, std::int64_t size, float* to, Widen widen) {
  constexpr std::int64_t kBatch = 32768 / sizeof(Narrow);
  std::array<Narrow, kBatch> narrow;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
  for (std::int64_t done = 0; done < size; done += kBatch) {
    const std::int64_t count = std::min(kBatch, size - done);
    constexpr auto kWidth = static_cast<std::int64_t>(sizeof(Narrow));
    source.read(offset + done * kWidth, count * kWidth, narrow.data());
    widen(narrow.data(), to + done, count);
  }
}

}  // namespace

void BorrowedBytes::read(std::int64_t offset, std::int64_t size, void* to) const {
  if (size > 0) std::memcpy(to, data_ + offset, size);
}

const char* storage_name(Storage storage) {
  constexpr std::array kNames{"fp32", "fp16", "int8", "table", "custom"};
  return kNames[static_cast<int>(storage)];
}

std::int64_t payload_bytes(Storage storage, std::int64_t count) {
  switch (storage) {
    case Storage::Fp32: return 4 * count;
    case Storage::Fp16: return 2 * count;
    case Storage::Table: return 4 * kTableEntries + count;
    default: return count;
  }
}

Tensor Tensor::of(std::vector<double> values, bool tagged) {
  const auto count = static_cast<std::int64_t>(values.size());
  return {.tagged = tagged,
          .count = count,
          .row_length = count,
          .computed = std::make_shared<const std::vector<double>>(std::move(values))};
}

std::int64_t Tensor::file_bytes() const {
  const std::int64_t payload = payload_bytes(written, count);
  return tagged ? 4 + (payload + 3) / 4 * 4 : payload;
}

void Tensor::read(std::int64_t first, std::int64_t size, float* to, const kernels::Kernels& kernels) const {
  if (computed) {
    std::copy_n(computed->data() + first, size, to);
  } else if (storage == Storage::Fp32) {
    source->read(offset + 4 * first, 4 * size, to);
  } else if (storage == Storage::Fp16) {
    read_narrow<kernels::Half>(*source, offset + 2 * first, size, to, kernels.widen_f16);
  } else if (storage == Storage::Table) {
    std::array<float, kTableEntries> table{};
    source->read(offset, sizeof table, table.data());
    read_narrow<std::uint8_t>(*source, offset + 4 * kTableEntries + first, size, to,
                              [&](const std::uint8_t* from, float* out, std::int64_t n) {
                                std::transform(from, from + n, out, [&](std::uint8_t i) { return table[i]; });
                              });
  } else {
    read_narrow<std::int8_t>(
        *source, offset + first, size, to,
        [](const std::int8_t* from, float* out, std::int64_t n) { std::copy_n(from, n, out); });
  }
}

void Tensor::read_channels(std::int64_t first, std::int64_t size, float* to,
                           const kernels::Kernels& kernels) const {
  if (!transposed) return read(first * row_length, size * row_length, to, kernels);
  constexpr std::int64_t kBand = 16;  // Rows per step, so that each channel gets a whole cache line.
  const std::int64_t length = rows();
  std::vector<float> band(memory_size(kBand * size));
  for (std::int64_t row = 0; row < length; row += kBand) {
    const std::int64_t height = std::min(kBand, length - row);
    for (std::int64_t r = 0; r < height; ++r)
      read((row + r) * row_length + first, size, &band[r * size], kernels);
    for (std::int64_t c = 0; c < size; ++c) {
      for (std::int64_t r = 0; r < height; ++r) to[c * length + row + r] = band[r * size + c];
    }
  }
}

std::int64_t Tensor::channels_per_block() const {
  // Columns are read in one piece per row, so their blocks have to be wide.
  const std::int64_t block = transposed ? 1 << 20 : 1 << 15;
  const std::int64_t fitting = block / channel_length();
  const std::int64_t least = channel_length() > (1 << 18) ? 1 : 4;
  return std::min(channels(), std::max(least, fitting / 4 * 4));
}

std::vector<float> Tensor::floats() const {
  std::vector<float> result(memory_size(count));
  read(0, count, result.data(), *kernels::supported().front());
  return result;
}

double Tensor::gain_at(std::int64_t row, std::int64_t column) const {
  if (!gains) return 1;
  const double gain = gains->rows.empty() ? 1 : gains->rows[row];
  if (gains->columns.empty()) return gain;
  const std::int64_t run = gains->column_run;
  return gain * gains->columns[row / gains->rows_per_group * (row_length / run) + column / run];
}

std::vector<double> Tensor::values() const {
  std::vector<double> result;
  if (computed) {
    result = *computed;
  } else {
    const std::vector<float> stored = floats();
    result.assign(stored.begin(), stored.end());
  }
  for (std::int64_t row = 0; gains && row < rows(); ++row) {
    for (std::int64_t i = 0; i < row_length; ++i) result[row * row_length + i] *= gain_at(row, i);
  }
  return result;
}

bool same_bytes(const Tensor& a, const Tensor& b, const Machine& machine) {
  if (a.storage != b.storage || a.count != b.count) return false;
  if (a.source == b.source && a.offset == b.offset) return true;
  const auto same_range = [&](std::int64_t begin, std::int64_t end, std::byte* left, std::byte* right) {
    a.source->read(a.offset + begin, end - begin, left);
    b.source->read(b.offset + begin, end - begin, right);
    return std::memcmp(left, right, end - begin) == 0;
  };
  // Tensors that differ nearly always do so at once.
  constexpr std::int64_t kGlance = 2048;
  const std::int64_t bytes = payload_bytes(a.storage, a.count);
  std::array<std::byte, 2 * kGlance> glance;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (!same_range(0, std::min(bytes, kGlance), glance.data(), glance.data() + kGlance)) return false;
  if (bytes <= kGlance) return true;

  const std::int64_t piece = std::min<std::int64_t>(bytes, 128 << 10);
  std::vector<Scratch> scratch(machine.threads);
  std::atomic<bool> same = true;
  parallel_ranges(machine, bytes, piece, [&](std::int64_t begin, std::int64_t end, int worker) {
    auto* buffer = scratch[worker].get<std::byte>(2 * piece);
    if (same && !same_range(begin, end, buffer, buffer + piece)) same = false;
  });
  return same;
}

}  // namespace nnfold
