// nnfold: folds and verifies ncnn models.
//
// This header needs only C++11, and neither exceptions nor RTTI. No function throws, prints or exits.
// Calls may run in parallel as long as they write to different places.
#ifndef NNFOLD_NNFOLD_H
#define NNFOLD_NNFOLD_H

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace nnfold {

// The values are the command's exit statuses.
enum class Status {
  Ok = 0,         // Done, or the models agree.
  Differ = 1,     // The models differ.
  Failed = 2,     // Bad input, bad options or I/O.
  Unchecked = 3,  // Could not check. This is no success.
};

// A model to read. Memory is not copied, and has to stay valid during the call.
struct ModelSource {
  // Without a second path, the weights of x.param are x.bin.
  static ModelSource files(const std::string& param_path, const std::string& bin_path = std::string());
  static ModelSource memory(const void* param, std::size_t param_size, const void* bin, std::size_t bin_size);

  std::string param_path, bin_path;
  const void* param_data = nullptr;
  const void* bin_data = nullptr;
  std::size_t param_size = 0, bin_size = 0;
  bool random_weights = false;  // Make up seeded weights instead of reading any.
};

// A model in memory, ready for ncnn's load_param_mem(param.c_str()) and load_model(bin.data()).
// ncnn refers to `bin` and does not copy it, so it has to outlive the Net.
struct ModelBuffers {
  std::string param;
  std::vector<unsigned char> bin;

  ModelSource source() const {  // NOLINT(modernize-use-nodiscard): not in C++11
    return ModelSource::memory(param.data(), param.size(), bin.data(), bin.size());
  }
};

struct Result {
  Status status = Status::Ok;
  std::string message;  // One line: the verdict, or what went wrong and where.
  std::string report;   // For people.
  std::string json;     // The same for programs, if Options::json asks for it.

  // From optimize, about the model that it made. Counts leave out Input, Split and MemoryData.
  int layers_before = 0, layers_after = 0;
  std::vector<std::string> inputs, outputs, vanished_blobs;
  std::int64_t macs = 0, peak_blob_bytes = 0;  // 0 if no shape is known.

  explicit operator bool() const { return status == Status::Ok; }
};

struct Options {
  std::map<std::string, std::vector<int>> shapes;    // By input blob: {w}, {w, h}, {w, h, c} or {w, h, d, c}.
  std::map<std::string, std::string> treat;          // Custom types that behave as built-in ones.
  std::map<std::string, std::int64_t> custom_bytes;  // Of custom layers' weights, by layer or type name.
  std::uint64_t seed = 0;
  int threads = 0;  // 0: one per core.
  std::string isa;  // Empty: the fastest of supported_isas().
  bool json = false;
  // Called from any thread, with a share from 0 to 1.
  std::function<void(const char* stage, double share)> progress;
};

enum class WeightStorage { Keep, Fp32, Fp16 };

struct OptimizeOptions : Options {
  WeightStorage storage = WeightStorage::Keep;
  std::vector<std::string> keep;         // Inner blobs that have to survive.
  std::vector<std::string> skip;         // Names from pass_names().
  std::vector<std::string> from, to;     // Blobs to cut the model at.
  std::string first_layer, last_layer;   // Or layers, as ncnnoptimize cuts.
  std::vector<std::string> fp32_layers;  // Layers that ncnn must not run in fp16.
  bool shape_hints = false;
  bool verify = true;
  bool as_ncnnoptimize = false;  // Only the rewrites of the kinds that ncnnoptimize has.
  // Renames the two files in a short-lived child process, so that SIGKILL cannot come between them.
  bool survive_kill = false;
  // Sees the result before the model takes its name, and stops that by returning false.
  std::function<bool(const Result&)> approve;
};

struct InputOptions : Options {
  std::map<std::string, std::string> inputs;  // .npy files by input blob. The others get seeded values.
  float range_low = -1, range_high = 1;
};

struct VerifyOptions : InputOptions {
  bool fp16 = false;      // Also predict ncnn's fp16 inference.
  double tolerance = -1;  // From 0 up, the outputs alone decide.
};

struct RunOptions : InputOptions {
  std::vector<std::string> extract;  // Empty: the outputs.
  bool all = false;
};

// Nothing is written, and `output` stays as it was, unless the status is Ok.
Result optimize(const ModelSource& model, ModelBuffers& output,
                const OptimizeOptions& options = OptimizeOptions());
// An empty `bin_path` is derived from `param_path`.
Result optimize(const ModelSource& model, const std::string& param_path, const std::string& bin_path,
                const OptimizeOptions& options = OptimizeOptions());

Result verify(const ModelSource& a, const ModelSource& b, const VerifyOptions& options = VerifyOptions());
// Compares the model's blobs with the .npy files in `folder` that are named after them.
Result verify_against(const ModelSource& model, const std::string& folder,
                      const VerifyOptions& options = VerifyOptions());
// Writes blobs as .npy files into `folder`.
Result run(const ModelSource& model, const std::string& folder, const RunOptions& options = RunOptions());
// Also works if the model's .bin does not exist.
Result inspect(const ModelSource& source, const Options& options = Options());
// Writes the graph with seeded random weights.
Result synthesize(const ModelSource& graph, const std::string& param_path,
                  WeightStorage storage = WeightStorage::Keep, const Options& options = Options());

// Makes output channel c of a convolution, deconvolution, InnerProduct or Gemm compute scale[c] * y +
// shift[c], before its activation, and verifies the result. Either vector may be empty. Nothing else is
// changed.
Result fold_into_layer(const ModelSource& model, const std::string& layer, const std::vector<float>& scale,
                       const std::vector<float>& shift, ModelBuffers& output,
                       const Options& options = Options());

// The same in place, on `outputs` rows of `row_length` weights in fp32, or in fp16 as their bits. `shift` may
// be null, and then `bias` too. On failure, as when fp16 would overflow, nothing is changed.
Result fold_weights(float* weights, float* bias, std::size_t outputs, std::size_t row_length,
                    const float* scale, const float* shift, const Options& options = Options());
Result fold_weights(std::uint16_t* weights, float* bias, std::size_t outputs, std::size_t row_length,
                    const float* scale, const float* shift, const Options& options = Options());

struct PassName {
  std::string name, summary;
};
std::vector<PassName> pass_names();
std::vector<std::string> supported_isas();  // Slowest first.
const char* version();

}  // namespace nnfold

#endif  // NNFOLD_NNFOLD_H
