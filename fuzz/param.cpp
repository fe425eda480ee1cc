// Any text is refused, or is written so that it reads back with the same layers and values, and can be
// inspected.
#include "fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nnfold;
  using namespace nnfold::fuzz;
  const auto model = accepted([&] { return read_param(as_file(as_view(data, size))); });
  if (!model) return 0;
  const std::string text = write_param(*model);
  const Model again = read_param(as_file(text));
  require(write_param(again) == text, "the text changes when it is read back");
  for (std::size_t i = 0; i < again.layers.size(); ++i) {
    const Layer &before = model->layers[i], &after = again.layers[i];
    require(before.type == after.type && before.bottoms == after.bottoms && before.tops == after.tops &&
                before.params.same_values(after.params, 0),
            "a layer changes when it is read back");
  }
  if (model->weight_bytes() <= kMostWeightBytes)
    inspect(ModelSource::memory(data, size, nullptr, 0), {.threads = 1});
  return 0;
}
