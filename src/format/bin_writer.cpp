#include "format/bin_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "format/half_watch.h"
#include "format/tensor_encoder.h"

namespace nnfold {
namespace {

struct PlacedTensor {
  const Tensor* tensor;
  std::int64_t begin, end;
  LayerId layer;
  std::unique_ptr<HalfWatch> watch;
};

std::vector<PlacedTensor> place_tensors(const Model& model) {
  std::vector<PlacedTensor> placed;
  std::int64_t at = 0;
  for (LayerId id = 0; id < std::ssize(model.layers); ++id) {
    for (const Tensor& tensor : model.layers[id].tensors) {
      const bool narrowed = tensor.written == Storage::Fp16 && !tensor.is_verbatim();
      placed.push_back({&tensor, at, at + tensor.file_bytes(), id,
                        narrowed ? std::make_unique<HalfWatch>(model.layers[id], tensor) : nullptr});
      at = placed.back().end;
    }
  }
  return placed;
}

// Bytes [begin, end) of the tensor's place in the file. Both ends are multiples of four.
void fill(const PlacedTensor& placed, std::int64_t begin, std::int64_t end, std::byte* to,
          TensorEncoder& encoder, const kernels::Kernels& kernels) {
  const Tensor& tensor = *placed.tensor;
  if (tensor.tagged && begin == 0) {
    const std::uint32_t tag = tensor.is_verbatim()              ? tensor.tag
                              : tensor.written == Storage::Fp16 ? kFp16Tag
                                                                : kFp32Tag;
    std::memcpy(to, &tag, sizeof tag);
    to += sizeof tag;
    begin += sizeof tag;
  }
  const std::int64_t first = begin - (tensor.tagged ? 4 : 0);
  const std::int64_t size = end - begin;
  if (tensor.is_verbatim()) {
    tensor.source->read(tensor.offset + first, size, to);
  } else if (tensor.written == Storage::Fp16) {
    const std::int64_t count = std::min(size / 2, tensor.count - first / 2);
    auto* halves = reinterpret_cast<kernels::Half*>(to);
    encoder.encode(tensor, first / 2, count, halves);
    placed.watch->observe(halves, first / 2, count, kernels);
    std::fill(halves + count, halves + size / 2, 0);
  } else {
    encoder.encode(tensor, first / 4, size / 4, reinterpret_cast<float*>(to));
  }
}

// The file is written in aligned windows, whatever tensors they hold. Linux then backs each with one large
// folio: 2 MB windows took two thirds of the time of 256 KB ones. Small files gain more from small buffers.
std::int64_t window_bytes(std::int64_t total) {
  const auto share = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(total / 32)));
  return std::clamp<std::int64_t>(share, 128 << 10, 2 << 20);
}

}  // namespace

std::vector<DamagedTensor> write_weights(const Model& model, ByteSink& sink, const Machine& machine,
                                         const Progress& progress) {
  const std::vector<PlacedTensor> placed = place_tensors(model);
  const std::int64_t total = placed.empty() ? 0 : placed.back().end;
  sink.resize(total);

  std::vector<Scratch> windows(machine.threads);
  std::vector<TensorEncoder> encoders;
  encoders.reserve(machine.threads);
  for (int i = 0; i < machine.threads; ++i) encoders.emplace_back(*machine.kernels);
  parallel_ranges(machine, total, window_bytes(total), [&](std::int64_t begin, std::int64_t end, int worker) {
    auto* window = windows[worker].get<std::byte>(end - begin);
    auto next = std::partition_point(placed.begin(), placed.end(),
                                     [&](const PlacedTensor& p) { return p.end <= begin; });
    for (; next != placed.end() && next->begin < end; ++next) {
      const std::int64_t from = std::max(begin, next->begin);
      fill(*next, from - next->begin, std::min(end, next->end) - next->begin, window + (from - begin),
           encoders[worker], *machine.kernels);
    }
    sink.write(begin, end - begin, window);
    if (progress) progress(end, total);
  });

  std::vector<DamagedTensor> damaged;
  for (const PlacedTensor& p : placed) {
    std::string cause = p.watch ? p.watch->damage(machine) : "";
    const auto index = static_cast<int>(p.tensor - model.layers[p.layer].tensors.data());
    if (!cause.empty()) damaged.push_back({p.layer, index, std::move(cause)});
  }
  return damaged;
}

}  // namespace nnfold
