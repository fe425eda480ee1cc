// Runs a model in ncnn, writes its blobs for `nnfold verify --against`, and times it.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/host.h"
#include "format/npy.h"
#include "format/param_file.h"
#include "format/publish.h"
#include "nnfold/nnfold.h"
#include "runner/blob_files.h"
#include "runner/runtime.h"

namespace nnfold::runner {
namespace {

using Json = nlohmann::ordered_json;

struct Arguments {
  std::string param, bin, inputs, output, json, precision = "fp32";
  int runs = 10;
  Settings settings;
};

void define_options(CLI::App& app, Arguments& a) {
  app.add_option("MODEL", a.param, "A .param file")->required();
  app.add_option("--bin", a.bin, "The weights, if they are not beside the .param");
  app.add_option("--inputs", a.inputs, "A folder with the inputs, as `nnfold run --all` writes them")
      ->required();
  app.add_option("-o,--output", a.output, "The folder for every blob's .npy; none are written without it");
  app.add_option("--precision", a.precision, "Of ncnn's blobs and arithmetic")
      ->check(CLI::IsMember({"fp32", "fp16"}));
  app.add_flag("--vulkan", a.settings.vulkan, "Run on the GPU");
  app.add_option("--threads", a.settings.threads, "Default: ncnn's")->check(CLI::Range(1, 1024));
  app.add_option("--runs", a.runs, "Timed inferences, after one to warm up")->check(CLI::Range(1, 1000000));
  app.add_option("--json", a.json, "Write the report to this file, and not to standard output");
}

// Returns how many blobs ncnn held in 16 bits.
int write_all_blobs(const Runtime& runtime, const Model& model, const Blobs& inputs,
                    const std::string& folder) {
  std::filesystem::create_directories(folder);
  std::vector<std::string> names;
  for (const Blob& blob : model.blobs) names.push_back(blob.name);
  return runtime.dump(inputs, names, [&](const std::string& name, const ncnn::Mat& blob) {
    write_blob(folder + "/" + npy_file_name(name), blob);
  });
}

Json latency(const Runtime& runtime, const Blobs& inputs, const std::vector<std::string>& outputs, int runs) {
  std::vector<double> times(runs + 1);
  for (double& time : times) time = runtime.milliseconds(inputs, outputs);
  times.erase(times.begin());
  std::sort(times.begin(), times.end());
  return {{"median", (times[(runs - 1) / 2] + times[runs / 2]) / 2},
          {"least", times.front()},
          {"most", times.back()},
          {"runs", runs}};
}

Json run_in_ncnn(const Arguments& a) {
  // nnfold's reader goes first: it says where a file is wrong, and it knows which blobs apps extract.
  const Model model = read_param(open_bytes(a.param));
  Blobs inputs;
  for (const std::string& name : model.names_of(model.inputs()))
    inputs[name] = read_blob(a.inputs + "/" + npy_file_name(name));
  const std::vector<std::string> outputs = model.names_of(model.outputs());
  const Runtime runtime(a.param, a.bin, a.settings);

  std::vector<std::string> notes;
  if (!a.output.empty() && write_all_blobs(runtime, model, inputs, a.output) == 0 && a.settings.fp16 &&
      !a.settings.vulkan)
    notes.emplace_back("ncnn held no blob in fp16 on this CPU, so this run says nothing of fp16");
  const Host host = describe_host();
  return {{"model", a.param},
          {"ncnn", NCNN_VERSION_STRING},
          {"precision", a.precision},
          {"backend", a.settings.vulkan ? "Vulkan" : "CPU"},
          {"machine",
           {{"cpu", host.cpu},
            {"architecture", host.architecture},
            {"isa", select_machine().kernels->name},
            {"threads", runtime.threads()},
            {"emulated", host.emulated}}},
          {"outputs", outputs},
          {"latency_ms", latency(runtime, inputs, outputs, a.runs)},
          {"notes", notes}};
}

void write_report(const Json& report, const std::string& path) {
  const std::string text = report.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
  if (path.empty()) return fmt::print("{}", text);
  PendingFile file(path);
  file.assign(text);
  publish(std::array{&file});
}

int run_command(int argc, char** argv) {
  CLI::App app("Runs a model in ncnn, writes its blobs, and times it.", "nnfold_runner");
  Arguments a;
  define_options(app, a);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  }
  a.bin = weights_path(a.param, a.bin);
  a.settings.fp16 = a.precision == "fp16";
  for (const std::string& file : {a.param, a.bin}) {
    if (!a.json.empty() && same_file(a.json, file)) fail("--json {} would overwrite {}", a.json, file);
  }
  write_report(run_in_ncnn(a), a.json);
  return 0;
}

}  // namespace
}  // namespace nnfold::runner

int main(int argc, char** argv) try {
  return nnfold::runner::run_command(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "nnfold_runner: %s\n", error.what());
  return static_cast<int>(nnfold::Status::Failed);
}
