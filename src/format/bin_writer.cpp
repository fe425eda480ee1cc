#include "format/bin_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <thread>

#include "format/deferred_writes.h"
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

class WeightWriter {
 public:
  WeightWriter(const Model& model, ByteSink& sink, const Machine& machine)
      : model_(model),
        sink_(sink),
        machine_(machine),
        placed_(place_tensors(model)),
        total_(model.weight_bytes()),
        window_(window_bytes(total_)) {}

  std::vector<DamagedTensor> run(const Progress& progress, const ReadBack& check) {
    sink_.resize(total_);
    const NamedBytes file = sink_.read_back();
    const auto windows =
        std::make_shared<DeferredWrites>(file, window_, [this](std::int64_t window) { write(window); });
    if (check) {
      windows->write_now(machine_, progress, [this](std::int64_t window) {
        const PlacedTensor& placed = *tensor_at(window * window_);
        return is_large(placed) && placed.begin < window * window_ && (window + 1) * window_ <= placed.end;
      });
      if (auto damaged = take_damaged(false); !damaged.empty()) return damaged;
      check({file.name, windows, file.size});
    }
    windows->write_now(machine_, progress, [](std::int64_t) { return false; });
    return take_damaged(true);
  }

 private:
  struct Buffers {
    Scratch window;
    TensorEncoder encoder;
  };

  // Deferring took a fifth off fc-head, but added a twentieth for tensors of 4 to 10 MB (scripts/bench).
  static bool is_large(const PlacedTensor& placed) { return placed.end - placed.begin >= 16 << 20; }

  [[nodiscard]] std::vector<PlacedTensor>::const_iterator tensor_at(std::int64_t offset) const {
    return std::partition_point(placed_.begin(), placed_.end(),
                                [=](const PlacedTensor& p) { return p.end <= offset; });
  }

  // Each thread keeps its own, which then stay in its cache.
  Buffers& own_buffers() {
    const std::lock_guard lock(mutex_);
    return buffers_.try_emplace(std::this_thread::get_id(), Buffers{{}, TensorEncoder(*machine_.kernels)})
        .first->second;
  }

  void write(std::int64_t window) {
    Buffers& buffers = own_buffers();
    const std::int64_t begin = window * window_, end = std::min(begin + window_, total_);
    auto* bytes = buffers.window.get<std::byte>(end - begin);
    for (auto next = tensor_at(begin); next != placed_.end() && next->begin < end; ++next) {
      const std::int64_t from = std::max(begin, next->begin);
      fill(*next, from - next->begin, std::min(end, next->end) - next->begin, bytes + (from - begin),
           buffers.encoder, *machine_.kernels);
    }
    sink_.write(begin, end - begin, bytes);
  }

  std::vector<DamagedTensor> take_damaged(bool large_too) {
    std::vector<DamagedTensor> damaged;
    for (PlacedTensor& p : placed_) {
      if (!p.watch || (is_large(p) && !large_too)) continue;
      std::string cause = std::exchange(p.watch, nullptr)->damage(machine_);
      const auto index = static_cast<int>(p.tensor - model_.layers[p.layer].tensors.data());
      if (!cause.empty()) damaged.push_back({p.layer, index, std::move(cause)});
    }
    return damaged;
  }

  const Model& model_;
  ByteSink& sink_;
  Machine machine_;
  std::vector<PlacedTensor> placed_;
  std::int64_t total_, window_;
  std::mutex mutex_;
  std::map<std::thread::id, Buffers> buffers_;
};

}  // namespace

std::vector<DamagedTensor> write_weights(const Model& model, ByteSink& sink, const Machine& machine,
                                         const Progress& progress, const ReadBack& check) {
  return WeightWriter(model, sink, machine).run(progress, check);
}

}  // namespace nnfold
