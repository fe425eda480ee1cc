#include <filesystem>

#include "api/feeds.h"
#include "format/publish.h"

namespace nnfold {
namespace {

void write_blob(const std::string& path, const Array& array) {
  std::vector<std::int64_t> extents;
  extents.reserve(array.shape().rank());
  for (int axis = 0; axis < array.shape().rank(); ++axis) extents.push_back(array.shape()[axis]);
  PendingFile file(path);
  write_npy(file, extents, array.values());
  publish(std::array{&file});
}

std::vector<BlobId> blobs_to_write(const Model& model, const BlobValues& fed, const RunOptions& options,
                                   std::vector<std::string>& notes) {
  std::set<BlobId> wanted;
  for (const std::string& name : options.extract) wanted.insert(model.blob_for_option(name, "--extract"));
  if (!options.all) return wanted.empty() ? model.outputs() : std::vector(wanted.begin(), wanted.end());
  std::vector<bool> computable = computable_blobs(model, fed);
  if (const auto missing = std::count(computable.begin(), computable.end(), false); missing > 0) {
    notes.push_back(fmt::format("{} blobs follow layers that nnfold cannot run, and were left out", missing));
  }
  for (const BlobId blob : model.shadowed_blobs) computable[blob] = false;
  for (BlobId blob = 0; blob < std::ssize(model.blobs); ++blob) {
    if (computable[blob]) wanted.insert(blob);
  }
  return {wanted.begin(), wanted.end()};
}

Result run_and_write(const Call& call, const Model& model, const std::string& folder,
                     const RunOptions& options) {
  const Feeds feeds = make_feeds(call, model, options.inputs, options);
  RunReport report{.folder = folder, .inputs = feeds.inputs, .seed = options.seed, .notes = model.notes};
  RunRequest request{.fed = feeds.required(model), .progress = call.progress("running")};
  request.wanted = blobs_to_write(model, request.fed, options, report.notes);
  request.receive = [&](BlobId blob, const Array& array) {
    if (array.empty()) return;
    std::error_code error;
    if (report.files.empty()) std::filesystem::create_directories(folder, error);
    if (error) fail("{}: cannot create the folder: {}", folder, error.message());
    const std::string& name = model.blobs[blob].name;
    report.files.push_back({name, array.shape(), npy_file_name(name)});
    write_blob(folder + "/" + npy_file_name(name), array);
  };
  run_model(model, request, call.machine);
  return call.result(report);
}

}  // namespace

Result run(const ModelSource& model, const std::string& folder, const RunOptions& options) {
  return guarded(options,
                 [&](const Call& call) { return run_and_write(call, call.load(model), folder, options); });
}

}  // namespace nnfold
