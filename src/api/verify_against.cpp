// A model against blobs that were dumped elsewhere.
#include <filesystem>

#include "api/feeds.h"
#include "verify/end_to_end.h"

namespace nnfold {
namespace {

// People who dump blobs often write a slash as an underscore.
std::map<BlobId, std::string> find_dumps(const Model& model, const std::string& folder,
                                         std::vector<std::string>& notes) {
  std::error_code error;
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".npy") files.insert(entry.path().filename().string());
  }
  if (error) fail("{}: cannot list: {}", folder, error.message());
  std::map<BlobId, std::string> dumps;
  for (const bool flattened : {false, true}) {
    for (BlobId blob = 0; blob < std::ssize(model.blobs); ++blob) {
      std::string name = model.blobs[blob].name;
      if (flattened) std::replace(name.begin(), name.end(), '/', '_');
      if (!dumps.contains(blob) && files.erase(npy_file_name(name)) > 0)
        dumps[blob] = folder + "/" + npy_file_name(name);
    }
  }
  if (!files.empty())
    notes.push_back(
        fmt::format("{} files, such as {}, are named after no blob", files.size(), *files.begin()));
  return dumps;
}

// A dump stands in for the output of a layer that cannot be run.
void feed_unrunnable_tops(const Model& model, const ModelShapes& shapes,
                          const std::map<BlobId, std::string>& dumps, BlobValues& fed) {
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob) || can_run(model.layers[model.blobs[blob].producer])) continue;
    const NpyArray npy = read_npy(open_bytes(path));
    fed[blob] = as_array(npy, input_shape(path, npy.shape, shapes.nominal.blobs[blob]));
  }
}

Result verify_dumps(const Call& call, const Model& model, const std::string& folder,
                    const VerifyOptions& options) {
  VerifyReport report{.seed = options.seed, .outputs_decide = true, .notes = model.notes};
  const std::map<BlobId, std::string> dumps = find_dumps(model, folder, report.notes);
  std::map<std::string, std::string> inputs = options.inputs;
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob)) inputs.try_emplace(model.blobs[blob].name, path);
  }
  const Feeds feeds = make_feeds(call, model, inputs, options);
  report.inputs = feeds.inputs;
  RunRequest request{.fed = feeds.required(model), .progress = call.progress("running")};
  feed_unrunnable_tops(model, feeds.shapes, dumps, request.fed);
  const std::vector<bool> computable = computable_blobs(model, request.fed);
  std::vector<std::string> skipped;
  for (const auto& [blob, path] : dumps) {
    if (model.is_input(blob)) continue;
    if (computable[blob] && !request.fed.contains(blob)) {
      request.wanted.push_back(blob);
    } else {
      skipped.push_back(model.blobs[blob].name);
    }
  }
  if (!skipped.empty())
    report.notes.push_back(
        fmt::format("{} blobs, such as '{}', come from layers that nnfold cannot run, and were not compared",
                    skipped.size(), skipped[0]));
  bool half = options.fp16;
  request.receive = [&](BlobId blob, const Array& array) {
    const NpyArray npy = read_npy(open_bytes(dumps.at(blob)));
    half = half || npy.was_half;
    BlobComparison& comparison =
        report.blobs.emplace_back(compare_blobs(array, as_array(npy, array.shape())));
    comparison.blob = model.blobs[blob].name;
    comparison.layer = model.layers[model.blobs[blob].producer].name;
  };
  run_model(model, request, call.machine);
  const double usual = output_tolerance(model, model) == kInt8OutputTolerance ? kInt8OutputTolerance
                       : half                                                 ? kFp16OutputTolerance
                                                                              : kFp32OutputTolerance;
  report.tolerance = options.tolerance >= 0 ? options.tolerance : usual;
  report.verdict = judge(report.blobs, report.tolerance);
  if (report.blobs.empty())
    report.failure =
        fmt::format("{} has no .npy file that is named after a blob that nnfold can compute", folder);
  return call.result(report);
}

}  // namespace

Result verify_against(const ModelSource& model, const std::string& folder, const VerifyOptions& options) {
  return guarded(options,
                 [&](const Call& call) { return verify_dumps(call, call.load(model), folder, options); });
}

}  // namespace nnfold
