// A tensor is a range of some byte source plus the gains that are still to be applied to it. Passes edit only
// the gains; the writer applies them in its one pass over the weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/machine.h"

namespace nnfold {

// Random access to bytes, from any thread.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual void read(std::int64_t offset, std::int64_t size, void* to) const = 0;
};

// Bytes that the caller owns and keeps alive.
class BorrowedBytes : public ByteSource {
 public:
  explicit BorrowedBytes(const void* data) : data_(static_cast<const std::byte*>(data)) {}
  void read(std::int64_t offset, std::int64_t size, void* to) const override;

 private:
  const std::byte* data_;
};

enum class Storage : std::uint8_t {
  Fp32,
  Fp16,
  Int8,
  Table,   // 256 floats, then one index byte per element.
  Opaque,  // The bytes of a custom layer.
};

const char* storage_name(Storage storage);
std::int64_t payload_bytes(Storage storage, std::int64_t count);  // Without tag and padding.

inline constexpr std::uint32_t kFp32Tag = 0;
inline constexpr std::uint32_t kOtherFp32Tag = 0x0002C056;
inline constexpr std::uint32_t kFp16Tag = 0x01306B47;
inline constexpr std::uint32_t kInt8Tag = 0x000D4B38;

// The element in row r and column c is multiplied by rows[r] * columns[group * n + c / column_run], where
// group = r / rows_per_group and n = row_length / column_run. An empty vector stands for ones.
struct Gains {
  std::vector<double> rows;
  std::vector<double> columns;
  std::int64_t column_run = 1;
  std::int64_t rows_per_group = 1;
  // Indexed like the gains of the inputs. The layer is to act as if these were added to its input, which is
  // settled in its bias once the weights' final values are known.
  std::vector<double> input_shifts;
};

struct Tensor {
  Storage storage = Storage::Fp32;  // As it lies in `source`.
  Storage written = Storage::Fp32;  // As it is to be written.
  bool tagged = false;
  std::uint32_t tag = kFp32Tag;
  std::int64_t count = 0;
  std::int64_t row_length = 0;  // `count` if there are no rows.
  bool transposed = false;      // An output channel is a column and not a row.

  std::shared_ptr<const ByteSource> source;  // Null in a graph without weights.
  std::int64_t offset = 0;                   // Of the payload.
  std::shared_ptr<const Gains> gains;
  // Instead of a source: values that a pass computed, kept in double until they are written.
  std::shared_ptr<const std::vector<double>> computed;

  static Tensor of(std::vector<double> values, bool tagged = false);

  [[nodiscard]] bool is_float() const { return storage != Storage::Int8 && storage != Storage::Opaque; }
  [[nodiscard]] bool is_verbatim() const { return !gains && !computed && written == storage; }
  [[nodiscard]] std::int64_t rows() const { return row_length > 0 ? count / row_length : 0; }
  [[nodiscard]] std::int64_t channels() const { return transposed ? row_length : rows(); }
  [[nodiscard]] std::int64_t channel_length() const { return transposed ? rows() : row_length; }
  [[nodiscard]] std::int64_t file_bytes() const;  // As written, with tag and padding.

  // Elements as they lie in the source, without the gains.
  void read(std::int64_t first, std::int64_t size, float* to, const kernels::Kernels& kernels) const;
  // Whole output channels, each as one run, however they are stored.
  void read_channels(std::int64_t first, std::int64_t size, float* to, const kernels::Kernels& kernels) const;
  // How many channels to read at a time, so that a block stays in L2.
  [[nodiscard]] std::int64_t channels_per_block() const;
  [[nodiscard]] std::vector<float> floats() const;
  // All elements with the gains applied, in double.
  [[nodiscard]] std::vector<double> values() const;
  [[nodiscard]] double gain_at(std::int64_t row, std::int64_t column) const;
};

// Whether two tensors without pending work hold the same bytes.
bool same_bytes(const Tensor& a, const Tensor& b, const Machine& machine);

}  // namespace nnfold
