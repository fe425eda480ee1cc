#include <filesystem>

#include "analysis/hazards.h"
#include "api/call.h"
#include "api/destination.h"
#include "base/error.h"
#include "model/fp32_mask.h"

namespace nnfold {

Result inspect(const ModelSource& source, const Options& options) {
  return guarded(options, [&](const Call& call) {
    // Without weights, made-up ones show what the graph allows.
    ModelSource loaded = source;
    std::error_code error;
    const bool has_bin =
        source.param_data != nullptr
            ? source.bin_data != nullptr
            : !source.bin_path.empty() || std::filesystem::exists(bin_path_of(source), error);
    loaded.random_weights = source.random_weights || !has_bin;
    const Model model = call.load(loaded);
    const ModelShapes shapes = infer_model_shapes(model, call.shapes);
    const Rewritten rewritten = rewrite(model, shapes, {.shapes = call.shapes});
    InspectReport report{.model = model,
                         .shapes = shapes,
                         .rewritten = rewritten,
                         .has_weights = !loaded.random_weights,
                         .cost = measure_cost(model, shapes.nominal),
                         .notes = model.notes,
                         .hazards = graph_hazards(model, unguarded_layers(model))};
    report.notes.insert(report.notes.end(), shapes.notes.begin(), shapes.notes.end());
    if (report.has_weights) {
      const std::vector<std::string> more = weight_hazards(model, call.machine);
      report.hazards.insert(report.hazards.begin(), more.begin(), more.end());
    }
    return call.result(report);
  });
}

Result synthesize(const ModelSource& graph, const std::string& param_path, WeightStorage storage,
                  const Options& options) {
  return guarded(options, [&](const Call& call) {
    ModelSource source = graph;
    source.random_weights = true;
    Model model = call.load(source);
    std::error_code error;
    const std::string bin = weights_path(param_path);
    if (graph.param_data == nullptr && same_file(bin, bin_path_of(graph)) &&
        std::filesystem::exists(bin, error)) {
      fail("{}: random weights would overwrite the model's own; choose another name", bin);
    }
    FileDestination destination(source, param_path, "", true);
    destination.write(model, storage, call.machine, call.progress("writing"));
    destination.commit();
    return call.result(SynthReport{
        .param = param_path, .bin = bin, .weight_bytes = model.weight_bytes(), .notes = model.notes});
  });
}

}  // namespace nnfold
