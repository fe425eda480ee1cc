// No model that the readers accept may be found to differ from its optimised form.
//
// Changing bytes at random hardly ever gives a graph that runs, so most mutations work on layers.
#include <random>

#include "fuzz/target.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace nnfold::fuzz {
namespace {

constexpr std::int64_t kMostBlobBytes = 1 << 18, kMostMacs = 1 << 20;

std::optional<Model> graph_in(std::string_view input) {
  return accepted([&] { return read_param(as_file(input.substr(0, input.find('\0')))); });
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  int below(std::size_t count) { return static_cast<int>(random_() % count); }

  void change_param(Model& model) {
    constexpr std::array kIntegers{0, 0, 1, 1,  1,  2,      2,          3,       4,         4,
                                   5, 6, 8, -1, -2, kUnset, kUnset - 1, 1 << 16, INT32_MAX, INT32_MIN};
    constexpr std::array kReals{0.0, 1.0, -1.0, 0.5, 3.0, 6.0, 1.0 / 6, -0.1, 1e-3, 100.0};
    Layer& layer = model.layers[below(model.layers.size())];
    const auto& items = layer.params.items();
    const int id = items.empty() || below(2) == 0 ? below(22) : items[below(items.size())].id;
    if ((type_info(layer.type).float_ids >> id & 1U) != 0) {
      layer.params.set_real(id, kReals[below(kReals.size())]);
    } else if (!layer.params.integers(id).empty() || below(10) == 0) {
      std::vector<std::int32_t> values(1 + below(4));
      for (std::int32_t& value : values) value = kIntegers[below(kIntegers.size())];
      layer.params.set_integers(id, values);
    } else {
      layer.params.set_integer(id, kIntegers[below(kIntegers.size())]);
    }
  }

  // Puts `layer` behind some blob, whose readers then read its output.
  void splice(Model& model, Layer layer) {
    const LayerId after = below(model.layers.size());
    if (model.layers[after].tops.empty() || layer.tops.empty() || layer.bottoms.empty()) return;
    BlobId& link = model.layers[after].tops[0];
    const BlobId read = link;
    for (BlobId& bottom : layer.bottoms) bottom = below(read + 1);
    for (BlobId& top : layer.tops) {
      top = static_cast<BlobId>(model.blobs.size());
      model.blobs.push_back({.name = fmt::format("b{}", below(10000))});
    }
    layer.bottoms[0] = link = std::exchange(layer.tops[0], read);
    std::replace(layer.bottoms.begin(), layer.bottoms.end(), read, link);
    model.layers.insert(model.layers.begin() + after + 1, std::move(layer));
  }

  void bypass(Model& model) {
    const auto layer = model.layers.begin() + below(model.layers.size());
    if (layer->bottoms.empty() || layer->tops.size() != 1) return;
    for (auto later = layer + 1; later != model.layers.end(); ++later)
      std::replace(later->bottoms.begin(), later->bottoms.end(), layer->tops[0], layer->bottoms[0]);
    model.layers.erase(layer);
  }

 private:
  std::mt19937 random_;
};

std::size_t store(const Model& model, std::uint8_t* data, std::size_t capacity) {
  const std::string text = write_param(model);
  return text.copy(reinterpret_cast<char*>(data), capacity);
}

void check(std::string_view input) {
  const auto graph = graph_in(input);
  if (!graph || graph->weight_bytes() > kMostWeightBytes) return;
  const auto shapes = accepted([&] { return infer_model_shapes(*graph, {}); });
  if (!shapes) return;
  const Cost cost = measure_cost(*graph, shapes->nominal);
  if (cost.peak_blob_bytes > kMostBlobBytes || cost.macs > kMostMacs) return;
  const ModelSource source = as_source(input);
  OptimizeOptions options;
  options.threads = 1;
  options.json = input.size() % 8 == 0;
  options.storage = input.size() % 3 == 0 ? WeightStorage::Fp16 : WeightStorage::Keep;
  ModelBuffers output;
  const Result optimized = optimize(source, output, options);
  require(optimized.status != Status::Differ, optimized.message);
  if (!optimized || !cost.is_complete()) return;
  // Rounding to fp16 may rightly exceed the end-to-end tolerance, and so may weights of any size.
  if (options.storage == WeightStorage::Fp16 || !source.random_weights) return;
  VerifyOptions checks;
  checks.threads = 1;
  const Result verified = verify(source, output.source(), checks);
  require(verified.status != Status::Differ, verified.message);
}

}  // namespace
}  // namespace nnfold::fuzz

using namespace nnfold::fuzz;

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  Mutator mutator(seed);
  auto model = graph_in(as_view(data, size));
  const int kind = mutator.below(10);
  if (!model || kind < 2) return LLVMFuzzerMutate(data, size, capacity);
  if (kind == 2) {
    mutator.bypass(*model);
  } else if (kind == 3) {
    mutator.splice(*model, model->layers[mutator.below(model->layers.size())]);
  } else if (kind == 4) {
    model->layers[mutator.below(model->layers.size())].type =
        static_cast<nnfold::Type>(mutator.below(static_cast<std::size_t>(nnfold::Type::Custom)));
  } else {
    mutator.change_param(*model);
  }
  return store(*model, data, capacity);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size,
                                                 const std::uint8_t* other, std::size_t other_size,
                                                 std::uint8_t* out, std::size_t capacity, unsigned seed) {
  Mutator mutator(seed);
  auto model = graph_in(as_view(data, size));
  const auto donor = graph_in(as_view(other, other_size));
  if (!model || !donor) return 0;
  mutator.splice(*model, donor->layers[mutator.below(donor->layers.size())]);
  return store(*model, out, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  check(as_view(data, size));
  return 0;
}
