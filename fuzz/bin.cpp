// Any weights are refused, or can be read in full and written in every storage; kept, they keep their bytes.
#include "api/destination.h"
#include "fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nnfold;
  using namespace nnfold::fuzz;
  ModelSource source = as_source(as_view(data, size));
  source.random_weights = false;
  const Options options{.custom_bytes = {{"Stated", 8}}, .threads = 1};
  const Call call(options);
  const auto model = accepted([&] { return call.load(source); });
  if (!model) return 0;
  for (const WeightStorage storage : {WeightStorage::Keep, WeightStorage::Fp32, WeightStorage::Fp16}) {
    Model copy = *model;
    ModelBuffers buffers;
    BufferDestination destination(buffers);
    destination.write(copy, storage, call.machine, {});
    destination.commit();
    const Model again = call.load(buffers.source());
    for (std::size_t i = 0; i < again.layers.size(); ++i) {
      for (std::size_t t = 0; t < again.layers[i].tensors.size(); ++t) {
        const Tensor &before = model->layers[i].tensors[t], &after = again.layers[i].tensors[t];
        if (after.is_float())
          require(after.floats().size() == before.floats().size(), "a tensor changes size");
        if (storage == WeightStorage::Keep)
          require(before.tag == after.tag && same_bytes(before, after, call.machine), "a tensor changes");
      }
    }
  }
  return 0;
}
