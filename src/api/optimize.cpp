#include "api/optimize.h"

#include "analysis/hazards.h"
#include "analysis/hints.h"
#include "base/error.h"
#include "model/activation.h"
#include "model/cut.h"
#include "model/fp32_mask.h"
#include "model/name_index.h"

namespace nnfold {
namespace {

LayerId layer_for_option(const Model& model, const std::string& name, const char* option) {
  const auto found = std::find_if(model.layers.begin(), model.layers.end(),
                                  [&](const Layer& layer) { return layer.name == name; });
  if (found == model.layers.end())
    fail("{}: {} names the layer '{}', which the model does not have", model.name, option, name);
  return static_cast<LayerId>(found - model.layers.begin());
}

void mark_fp32_layers(Model& model, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    // Later layers may have the same name.
    for (Layer& layer : std::span(model.layers).subspan(layer_for_option(model, name, "--fp32-layer"))) {
      if (layer.name == name)
        layer.params.set_integer(kFeatureMaskId, layer.params.integer(kFeatureMaskId) | kNoFp16Mask);
    }
  }
}

// A stated shape may be that of an input before the cut or after it.
Model cut_as_asked(Model model, const OptimizeOptions& options, StatedShapes& stated) {
  const bool at_layers = !options.first_layer.empty() || !options.last_layer.empty();
  const bool at_blobs = !options.from.empty() || !options.to.empty();
  if (!at_layers && !at_blobs) return model;
  if (at_layers && at_blobs) fail("a model is cut either at layers or at blobs");
  StatedShapes before = stated;
  std::erase_if(before, [&](const auto& entry) {
    return !model.is_input(model.blob_for_option(entry.first, "--shape"));
  });
  const ModelShapes shapes = infer_model_shapes(model, before);
  const auto declare = [&](BlobId blob) {
    const auto given = stated.find(model.blobs[blob].name);
    Params params;
    declare_shape(params, given != stated.end() ? given->second : shapes.nominal.blobs[blob].only());
    return params;
  };
  std::vector<BlobId> from, to;
  for (const std::string& name : options.from) from.push_back(model.blob_for_option(name, "--from"));
  for (const std::string& name : options.to) to.push_back(model.blob_for_option(name, "--to"));
  const LayerId first =
      options.first_layer.empty() ? 0 : layer_for_option(model, options.first_layer, "CUTSTART");
  const auto last = options.last_layer.empty() ? static_cast<LayerId>(model.layers.size() - 1)
                                               : layer_for_option(model, options.last_layer, "CUTEND");
  Model part =
      at_layers ? cut_at_layers(model, first, last, declare) : cut_at_blobs(model, from, to, declare);
  std::erase_if(stated, [&](const auto& entry) { return !part.find_blob(entry.first); });
  return part;
}

RewriteOptions rewrite_options(const Model& model, const OptimizeOptions& options, StatedShapes stated) {
  RewriteOptions rewrites{.shapes = std::move(stated)};
  std::vector<std::string_view> names;
  for (const PassInfo& pass : passes()) {
    names.push_back(pass.name);
    if (options.as_ncnnoptimize && !pass.as_ncnnoptimize) rewrites.skipped.emplace(pass.name);
  }
  for (const std::string& name : options.skip) {
    if (std::find(names.begin(), names.end(), name) == names.end())
      fail("there is no pass '{}'; there are {}", name, fmt::join(names, ", "));
    rewrites.skipped.insert(name);
  }
  for (const std::string& name : options.keep)
    rewrites.kept.insert(model.blobs[model.blob_for_option(name, "--keep")].name);
  rewrites.kept.insert(options.to.begin(), options.to.end());
  return rewrites;
}

// What a trimmed or old ncnn would have to have.
std::set<std::string> features_used(const Model& model) {
  std::set<std::pair<Type, Activation::Code>> used;
  for (const Layer& layer : model.layers) used.emplace(layer.type, fused_activation(layer).code);
  std::set<std::string> features;
  for (const auto& [type, code] : used) {
    if (type != Type::Custom) features.insert(fmt::format("the layer type {}", type_info(type).name));
    if (code != Activation::None)
      features.insert(
          fmt::format("the activation code {} ({})", static_cast<int>(code), Activation{code}.name()));
  }
  return features;
}

void describe_changes(const Model& original, const Model& result, OptimizeReport& report) {
  const NameIndex before(original), after(result);
  for (const Blob& blob : original.blobs) {
    if (after.find(blob.name) == kNone) report.vanished_blobs.push_back(blob.name);
  }
  for (const Blob& blob : result.blobs) {
    if (before.find(blob.name) == kNone) report.new_blobs.push_back(blob.name);
  }
  const std::set<std::string> old_features = features_used(original), features = features_used(result);
  std::set_difference(features.begin(), features.end(), old_features.begin(), old_features.end(),
                      std::back_inserter(report.new_features));
}

// Waking a second thread can take milliseconds, which is as long as a whole small model takes.
Machine machine_for(const Call& call, const Model& model) {
  constexpr std::int64_t kBytesLikeALayer = 4 << 10;
  constexpr std::int64_t kBytesWorthThreads = 8 << 20;
  const bool small = model.weight_bytes() + kBytesLikeALayer * std::ssize(model.layers) < kBytesWorthThreads;
  return small && call.options.threads == 0 ? call.machine.serial() : call.machine;
}

Result optimize_source(const Call& call, const ModelSource& source, const OptimizeOptions& options,
                       const std::function<std::unique_ptr<Destination>()>& open) {
  Model model = call.load(source);
  mark_fp32_layers(model, options.fp32_layers);
  StatedShapes stated = call.shapes;
  model = cut_as_asked(std::move(model), options, stated);
  RewriteOptions rewrites = rewrite_options(model, options, std::move(stated));
  return optimize_model(call, model, std::move(rewrites), options, *open());
}

}  // namespace

Result optimize_model(const Call& call, const Model& original, RewriteOptions rewrites,
                      const OptimizeOptions& options, Destination& destination) {
  const ModelShapes shapes = infer_model_shapes(original, rewrites.shapes);
  OptimizeReport report{
      .name = original.name, .before = measure_cost(original, shapes.nominal), .notes = original.notes};
  report.notes.insert(report.notes.end(), shapes.notes.begin(), shapes.notes.end());
  // The masks that the file came with are the user's business; hazards name those that lack a guard.
  std::set<std::string> unguarded = unguarded_layers(original);
  for (const std::string& name : options.fp32_layers) unguarded.erase(name);
  report.hazards = graph_hazards(original, unguarded);
  const Machine machine = machine_for(call, original);
  Rewritten rewritten;
  for (;;) {
    rewritten = rewrite(original, shapes, rewrites);
    if (add_fp32_guards(rewritten.model, original, unguarded) > 0)
      rewritten.shapes = infer_model_shapes(rewritten.model, rewrites.shapes, shapes.distrusted);
    refresh_hints(rewritten.model, rewritten.shapes, original, options.shape_hints);
    const ReadBack check = [&](const NamedBytes& bin) {
      const RegionOptions checks{
          options.seed, true, {rewrites.kept.begin(), rewrites.kept.end()}, call.progress("verifying")};
      report.check =
          verify_regions(original, shapes, call.load(destination.param().read_back(), bin), checks, machine);
    };
    report.kept_fp32 = destination.write(rewritten.model, options.storage, machine, call.progress("writing"),
                                         options.verify ? check : nullptr);
    if (!options.verify) break;
    report.verdict = report.check->verdict;
    // A rewrite that cannot be checked is taken back, which still leaves all the others.
    const std::size_t frozen = rewrites.frozen_lines.size();
    rewrites.frozen_lines.insert(report.check->unchecked_lines.begin(), report.check->unchecked_lines.end());
    if (report.verdict != Verdict::Unchecked || rewrites.frozen_lines.size() == frozen) break;
    for (const LocatedFinding& failure : report.check->failures) {
      report.notes.push_back(
          fmt::format("the layers up to '{}' were left alone, as their rewrite could not be checked: {}",
                      failure.blob, failure.finding.cause));
    }
  }
  report.after = measure_cost(rewritten.model, rewritten.shapes.nominal);
  report.applied = std::move(rewritten.applied);
  report.declined = std::move(rewritten.declined);
  describe_changes(original, rewritten.model, report);
  if (options.shape_hints && !report.after.is_complete())
    report.notes.emplace_back("layers whose shapes are unknown got no hints; --shape may help");

  Result result = call.result(report);
  result.layers_before = report.before.layers;
  result.layers_after = report.after.layers;
  result.inputs = rewritten.model.names_of(rewritten.model.inputs());
  result.outputs = rewritten.model.names_of(rewritten.model.outputs());
  result.vanished_blobs = std::move(report.vanished_blobs);
  result.macs = report.after.macs;
  result.peak_blob_bytes = report.after.peak_blob_bytes;
  if (!result) return result;
  if (options.approve && !options.approve(result))
    fail("the model was not written, as its result was not approved");
  destination.commit();
  return result;
}

Result optimize(const ModelSource& model, ModelBuffers& output, const OptimizeOptions& options) {
  return guarded(options, [&](const Call& call) {
    return optimize_source(call, model, options, [&] { return std::make_unique<BufferDestination>(output); });
  });
}

Result optimize(const ModelSource& model, const std::string& param_path, const std::string& bin_path,
                const OptimizeOptions& options) {
  return guarded(options, [&](const Call& call) {
    return optimize_source(call, model, options, [&] {
      return std::make_unique<FileDestination>(model, param_path, bin_path, options.survive_kill);
    });
  });
}

}  // namespace nnfold
