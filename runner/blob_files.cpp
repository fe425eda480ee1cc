#include "runner/blob_files.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "format/npy.h"
#include "format/publish.h"

namespace nnfold::runner {
namespace {

ncnn::Mat allocate(const std::string& path, const std::vector<int>& shape) {
  constexpr std::size_t kBytes = sizeof(float);
  switch (shape.size()) {
    case 1: return {shape[0], kBytes};
    case 2: return {shape[1], shape[0], kBytes};
    case 3: return {shape[2], shape[1], shape[0], kBytes};
    case 4: return {shape[3], shape[2], shape[1], shape[0], kBytes};
    default: fail("{}: has {} axes; ncnn takes 1 to 4", path, shape.size());
  }
}

std::vector<std::int64_t> outermost_first(const ncnn::Mat& blob) {
  switch (blob.dims) {
    case 1: return {blob.w};
    case 2: return {blob.h, blob.w};
    case 3: return {blob.c, blob.h, blob.w};
    default: return {blob.c, blob.d, blob.h, blob.w};
  }
}

// ncnn pads each channel, so they are copied one by one.
std::int64_t channel_size(const ncnn::Mat& blob) { return std::int64_t{blob.w} * blob.h * blob.d; }

}  // namespace

ncnn::Mat read_blob(const std::string& path) {
  const NpyArray array = read_npy(open_bytes(path));
  ncnn::Mat blob = allocate(path, {array.shape.begin(), array.shape.end()});
  if (blob.empty()) throw std::bad_alloc();
  const std::int64_t size = channel_size(blob);
  for (int c = 0; c < blob.c; ++c)
    std::copy_n(array.values.data() + c * size, size, static_cast<float*>(blob.channel(c).data));
  return blob;
}

void write_blob(const std::string& path, const ncnn::Mat& blob) {
  const std::int64_t size = channel_size(blob);
  std::vector<float> values(memory_size(size * blob.c));
  for (int c = 0; c < blob.c; ++c)
    std::copy_n(static_cast<const float*>(blob.channel(c).data), size, values.data() + c * size);
  PendingFile file(path);
  write_npy(file, outermost_first(blob), values);
  publish(std::array{&file});
}

}  // namespace nnfold::runner
