#include "runner/runtime.h"

#include <chrono>

#include "base/error.h"

namespace nnfold::runner {
namespace {

// Left alone, ncnn would quietly use the CPU.
void require_gpu() {
#if NCNN_VULKAN
  if (ncnn::get_gpu_count() == 0) fail("--vulkan: ncnn finds no Vulkan device here");
#else
  fail("--vulkan: this ncnn SDK was built without Vulkan");
#endif
}

}  // namespace

Runtime::Runtime(const std::string& param, const std::string& bin, const Settings& settings) : param_(param) {
  if (settings.vulkan) require_gpu();
  ncnn::Option& option = net_.opt;
  option.use_vulkan_compute = settings.vulkan;
  option.use_fp16_packed = option.use_fp16_storage = option.use_fp16_arithmetic = settings.fp16;
  option.use_bf16_storage = false;
  if (settings.threads > 0) option.num_threads = settings.threads;
  if (net_.load_param(param.c_str()) != 0) fail("{}: ncnn cannot load it", param);
  if (net_.load_model(bin.c_str()) != 0) fail("{}: ncnn cannot load it", bin);
}

ncnn::Extractor Runtime::start(const Blobs& inputs) const {
  ncnn::Extractor extractor = net_.create_extractor();
  for (const auto& [name, blob] : inputs) {
    if (extractor.input(name.c_str(), blob) != 0) fail("{}: ncnn knows no input '{}'", param_, name);
  }
  return extractor;
}

ncnn::Mat Runtime::extract(ncnn::Extractor& extractor, const std::string& name, bool as_stored) const {
  ncnn::Mat blob;
  if (const int error = extractor.extract(name.c_str(), blob, as_stored ? 1 : 0))
    fail("{}: ncnn cannot compute the blob '{}' (error {})", param_, name, error);
  return blob;
}

int Runtime::dump(const Blobs& inputs, const std::vector<std::string>& names, const Receiver& receive) const {
  ncnn::Extractor extractor = start(inputs);
  extractor.set_light_mode(false);
  int narrow = 0;
  for (const std::string& name : names) {
    const ncnn::Mat blob = extract(extractor, name);
    if (blob.empty()) continue;
    receive(name, blob);
    narrow += extract(extractor, name, true).elembits() == 16 ? 1 : 0;
  }
  return narrow;
}

double Runtime::milliseconds(const Blobs& inputs, const std::vector<std::string>& outputs) const {
  const auto begin = std::chrono::steady_clock::now();
  ncnn::Extractor extractor = start(inputs);
  for (const std::string& name : outputs) extract(extractor, name);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count();
}

}  // namespace nnfold::runner
