// A model that is loaded in ncnn.
#pragma once

#include <net.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace nnfold::runner {

struct Settings {
  bool fp16 = false;
  bool vulkan = false;
  int threads = 0;  // 0 leaves it to ncnn, which takes the big cores.
};

using Blobs = std::map<std::string, ncnn::Mat>;

class Runtime {
 public:
  using Receiver = std::function<void(const std::string& name, const ncnn::Mat& blob)>;

  Runtime(const std::string& param, const std::string& bin, const Settings& settings);

  [[nodiscard]] int threads() const { return net_.opt.num_threads; }
  // Hands over each blob that is not empty, as fp32. Returns how many of them ncnn held in 16 bits.
  [[nodiscard]] int dump(const Blobs& inputs, const std::vector<std::string>& names,
                         const Receiver& receive) const;
  // One inference as an app does it, with inner blobs recycled.
  [[nodiscard]] double milliseconds(const Blobs& inputs, const std::vector<std::string>& outputs) const;

 private:
  [[nodiscard]] ncnn::Extractor start(const Blobs& inputs) const;
  ncnn::Mat extract(ncnn::Extractor& extractor, const std::string& name, bool as_stored = false) const;

  std::string param_;
  ncnn::Net net_;
};

}  // namespace nnfold::runner
