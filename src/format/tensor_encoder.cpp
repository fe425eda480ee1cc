#include "format/tensor_encoder.h"

#include <algorithm>
#include <tuple>

namespace nnfold {
namespace {

using kernels::Half;

template <class From, class To>
kernels::ScaleRows<From, To> scale_rows_kernel(const kernels::Kernels& k) {
  return std::get<kernels::ScaleRows<From, To>>(
      std::tuple(k.scale_rows_f32_f32, k.scale_rows_f32_f16, k.scale_rows_f16_f32, k.scale_rows_f16_f16));
}

// The gains of `count` consecutive runs, where a run is a stretch of elements that share one gain.
void run_gains(const Tensor& tensor, std::int64_t first, std::int64_t count, float* to) {
  const Gains* gains = tensor.gains.get();
  if (gains == nullptr || (gains->rows.empty() && gains->columns.empty())) {
    std::fill_n(to, count, 1.0F);
  } else if (gains->columns.empty()) {
    std::copy_n(gains->rows.data() + first, count, to);
  } else {
    const std::int64_t per_row = tensor.row_length / gains->column_run;
    for (std::int64_t row = first / per_row, run = first % per_row; count > 0; ++row, run = 0) {
      const std::int64_t size = std::min(count, per_row - run);
      const double row_gain = gains->rows.empty() ? 1 : gains->rows[row];
      const double* columns = gains->columns.data() + row / gains->rows_per_group * per_row + run;
      to = std::transform(columns, columns + size, to,
                          [=](double gain) { return static_cast<float>(row_gain * gain); });
      count -= size;
    }
  }
}

}  // namespace

template <class From, class To>
void TensorEncoder::scale(const Tensor& tensor, std::int64_t first, std::int64_t count, const From* from,
                          To* to) {
  const std::int64_t run = !tensor.gains                   ? tensor.count
                           : tensor.gains->columns.empty() ? tensor.row_length
                                                           : tensor.gains->column_run;
  // At most three steps: the end of a run, whole runs, and the start of a run.
  while (count > 0) {
    const std::int64_t length = std::min(count, run - first % run);
    const std::int64_t runs = length == run ? count / run : 1;
    auto* gains = gains_.get<float>(runs);
    run_gains(tensor, first / run, runs, gains);
    scale_rows_kernel<From, To>(kernels_)(from, to, runs, length, gains);
    from += runs * length;
    to += runs * length;
    first += runs * length;
    count -= runs * length;
  }
}

template <class To>
void TensorEncoder::encode_pieces(const Tensor& tensor, std::int64_t first, std::int64_t count, To* to) {
  constexpr std::int64_t kPiece = 1 << 15;  // What was just read is still in L2 when it is multiplied.
  for (std::int64_t done = 0; done < count; done += kPiece) {
    const std::int64_t size = std::min(kPiece, count - done);
    if (tensor.storage == Storage::Fp16 && !tensor.computed) {
      auto* input = input_.get<Half>(size);
      tensor.source->read(tensor.offset + 2 * (first + done), 2 * size, input);
      scale(tensor, first + done, size, input, to + done);
    } else {
      auto* input = input_.get<float>(size);
      tensor.read(first + done, size, input, kernels_);
      scale(tensor, first + done, size, input, to + done);
    }
  }
}

void TensorEncoder::encode(const Tensor& tensor, std::int64_t first, std::int64_t count, float* to) {
  encode_pieces(tensor, first, count, to);
}

void TensorEncoder::encode(const Tensor& tensor, std::int64_t first, std::int64_t count, Half* to) {
  encode_pieces(tensor, first, count, to);
}

void TensorEncoder::as_stored(const Tensor& tensor, std::int64_t first, std::int64_t count, float* to) {
  if (tensor.written != Storage::Fp16) return encode(tensor, first, count, to);
  auto* halves = halves_.get<Half>(count);
  encode(tensor, first, count, halves);
  kernels_.widen_f16(halves, to, count);
}

}  // namespace nnfold
