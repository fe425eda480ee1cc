#include "passes/driver.h"

#include "passes/rule.h"

namespace nnfold {
namespace {

using Rule = Match (*)(const Graph&, LayerId);

struct Pass {
  PassInfo info;
  std::array<Rule, 2> rules;
};

// At each layer, the first rule that fits is applied. Each makes the model strictly simpler.
constexpr Pass kPasses[] = {
    {{"unread-constants", "MemoryData that nothing reads goes", true}, {drop_unread_constant}},
    {{"constants", "operators on constants are computed once", false}, {fold_constants}},
    {{"fold-affine", "BatchNorm, Scale and the like fold into the linear layer before", true}, {fold_affine}},
    {{"identities", "layers that change nothing go", true}, {drop_identity}},
    {{"merge-affine", "adjacent affine layers merge", true}, {merge_affine}},
    {{"inline-scalars", "a MemoryData of one value becomes BinaryOp's scalar", true}, {inline_scalar}},
    {{"leaky-prelu", "PReLU with one slope becomes a leaky ReLU", true}, {prelu_to_leaky_relu}},
    {{"fuse-activation", "an activation fuses into the layer before", true}, {fuse_activation}},
    {{"global-pooling", "two means become global pooling", true}, {means_to_global_pooling}},
    {{"inner-product", "a 1x1 Convolution of a vector becomes InnerProduct", true},
     {convolution_to_inner_product}},
    {{"broadcast-reshape", "a Reshape that broadcasting makes needless goes", true},
     {drop_broadcast_reshape}},
    {{"merge-branches", "summed parallel convolutions become one", false}, {merge_branches}},
    {{"weighted-sum", "a sum of scaled blobs becomes Eltwise", true}, {sum_to_eltwise}},
    {{"move-affine", "affine layers move up to where they fold, norms included", false}, {move_affine}},
    {{"compose-activations", "activations join, also through Concat and max pooling", false},
     {compose_activations}},
    {{"redundant-activation", "an activation that a later one covers goes", false},
     {drop_redundant_activation}},
    {{"hard-sigmoid", "HardSigmoid fuses, or replaces its spelled-out form", false},
     {fuse_hard_sigmoid, recognise_hard_sigmoid}},
    {{"gates", "spelled-out Swish and HardSwish become one layer", false}, {recognise_gate}},
    {{"fold-forward", "affine layers, and the gamma and beta of LayerNorm, fold into the linear layer after",
      false},
     {fold_forward, fold_norm_forward}},
    {{"padding", "zero Padding becomes the convolution's own", false}, {absorb_padding}},
    {{"reshapes", "runs of Reshape, Flatten, Squeeze, ExpandDims and Permute collapse", false},
     {collapse_permutes, collapse_reshapes}},
    {{"duplicates", "equal layers on equal inputs merge", false}, {merge_duplicates}},
};

// ncnn finds the first blob of a name, so removing that would expose the second.
std::unordered_set<std::string> pinned_names(const Model& model, const RewriteOptions& options) {
  std::unordered_set<std::string> names = options.kept;
  for (const BlobId blob : model.shadowed_blobs) names.insert(model.blobs[blob].name);
  for (const Layer& layer : model.layers) {
    if (!options.frozen_lines.contains(layer.line)) continue;
    for (const auto* blobs : {&layer.bottoms, &layer.tops}) {
      for (const BlobId blob : *blobs) names.insert(model.blobs[blob].name);
    }
  }
  return names;
}

std::set<int> misfit_lines(const Model& model, const ModelShapes& shapes) {
  std::set<int> lines;
  for (const LayerId id : shapes.firm.contradicted) lines.insert(model.layers[id].line);
  return lines;
}

class Sweeper {
 public:
  Sweeper(const RewriteOptions& options, Rewritten& record) : options_(options), record_(record) {
    for (const Pass& pass : kPasses) {
      for (const Rule rule : pass.rules) {
        if (rule != nullptr && !options.skipped.contains(pass.info.name))
          rules_.emplace_back(pass.info.name, rule);
      }
    }
  }

  // Visits the layers in file order, so that what a layer reads has been simplified already.
  bool run(Graph& graph) {
    const std::size_t before = record_.applied.size();
    record_.declined.clear();
    for (LayerId id = 0; id < graph.layer_slots(); ++id) {
      while (graph.exists(id) && rewrite_at(graph, id)) {
      }
    }
    return record_.applied.size() > before;
  }

 private:
  bool rewrite_at(Graph& graph, LayerId id) {
    std::string_view declining_pass;
    Reason first_reason = nullptr;
    for (const auto& [pass, rule] : rules_) {
      const Match match = rule(graph, id);
      const auto is_frozen = [&](LayerId layer) { return options_.frozen_lines.contains(graph[layer].line); };
      if (match.apply && std::none_of(match.layers.begin(), match.layers.end(), is_frozen)) {
        AppliedRewrite& applied = record_.applied.emplace_back(AppliedRewrite{pass, {}});
        applied.layers.reserve(match.layers.size());
        for (const LayerId layer : match.layers) applied.layers.push_back(graph[layer].name);
        match.apply(graph);
        return true;
      }
      if (first_reason == nullptr) std::tie(declining_pass, first_reason) = std::pair(pass, match.reason);
    }
    if (first_reason != nullptr)
      record_.declined.push_back(
          {declining_pass, std::string(graph[id].type_name()), graph[id].name, first_reason});
    return false;
  }

  const RewriteOptions& options_;
  Rewritten& record_;
  std::vector<std::pair<std::string_view, Rule>> rules_;
};

}  // namespace

std::span<const PassInfo> passes() {
  static constexpr auto kInfos = [] {
    std::array<PassInfo, std::size(kPasses)> infos{};
    for (std::size_t i = 0; i < infos.size(); ++i) infos[i] = kPasses[i].info;
    return infos;
  }();
  return kInfos;
}

// Shapes are inferred anew after each sweep, so the last one sees what a second run of the tool would see.
Rewritten rewrite(const Model& original, const ModelShapes& shapes, const RewriteOptions& options) {
  Rewritten result{original, shapes};
  const std::unordered_set<std::string> pinned = pinned_names(original, options);
  const std::set<int> misfits = misfit_lines(original, shapes);
  FreshNames names(original);
  Sweeper sweep(options, result);
  for (;;) {
    Graph graph(std::move(result.model), std::move(result.shapes), pinned, names);
    if (!sweep.run(graph)) {
      std::tie(result.model, result.shapes) = std::move(graph).release();
      return result;
    }
    result.model = std::move(graph).finish();
    result.shapes = infer_model_shapes(result.model, options.shapes, shapes.distrusted);
    // A sweep may remove what made a layer a misfit. The shapes after it then say nothing of the original.
    const std::set<int> remaining = misfit_lines(result.model, result.shapes);
    if (!std::includes(remaining.begin(), remaining.end(), misfits.begin(), misfits.end())) return result;
  }
}

}  // namespace nnfold
