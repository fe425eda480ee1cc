// Any .npy file is refused, or is written so that it reads back with the same bits.
#include "format/npy.h"

#include "fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nnfold;
  using namespace nnfold::fuzz;
  const auto array = accepted([&] { return read_npy(as_file(as_view(data, size))); });
  if (!array) return 0;
  std::string bytes;
  MemorySink sink("written", bytes);
  write_npy(sink, array->shape, array->values);
  const NpyArray again = read_npy(sink.read_back());
  require(again.shape == array->shape, "the shape changes");
  require(std::memcmp(again.values.data(), array->values.data(), 4 * again.values.size()) == 0,
          "the values change");
  return 0;
}
