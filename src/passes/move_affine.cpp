// An affine layer moves up the graph, but only if it then folds everywhere: through Concat into the branches,
// and through layers that commute with it, into linear layers, other affine layers, and the gamma and beta of
// norms.
#include <cfloat>

#include "model/activation.h"
#include "passes/backward_plan.h"
#include "passes/linear_edit.h"
#include "passes/merge_affine.h"

namespace nnfold {
namespace {

bool is_norm(Type type) {
  return type == Type::InstanceNorm || type == Type::GroupNorm || type == Type::LayerNorm ||
         type == Type::RMSNorm;
}

// What the activation becomes if the affine function moves in front of it.
std::optional<Activation> moved_behind(const Activation& activation, const Affine& affine) {
  if (activation.code == Activation::None) return activation;
  if (!affine.is_increasing()) return std::nullopt;
  if (activation.code == Activation::ReLU || activation.code == Activation::LeakyReLU) {
    return affine.has_shift() ? std::nullopt : std::optional(activation);
  }
  if (activation.code != Activation::Clip || !affine.is_uniform()) return std::nullopt;
  const auto mapped = [&](double bound) {
    return static_cast<float>(
        std::clamp<double>(affine.gain[0] * bound + affine.shift[0], -FLT_MAX, FLT_MAX));
  };
  return Activation{Activation::Clip, mapped(activation.first), mapped(activation.second)};
}

class AffineMover {
 public:
  AffineMover(const Graph& graph, Type origin) : graph_(graph), origin_(origin) {}

  bool sink(BlobId blob, Affine affine, int depth) {
    const LayerId id = graph_.private_producer(blob);
    if (id == kNone || depth > kFarthestMove) return false;
    plan.changed.push_back(blob);
    const Layer& layer = graph_[id];
    if (const auto linear = describe_linear(layer)) return into_linear(id, *linear, affine, depth);
    if (is_norm(layer.type)) return into_norm(id, affine);
    if (layer.type == Type::Concat) return into_branches(layer, affine, depth);
    if (commutes(graph_, layer, affine)) {
      if (layer.type != Type::ReLU && layer.type != Type::PReLU)
        affine.innermost = affine.is_uniform() || graph_.shapes(layer.bottoms[0]).has_rank(1);
      return sink(layer.bottoms[0], std::move(affine), depth + 1);
    }
    auto merge = depth > 0 ? plan_merged_affine(graph_, id, affine, origin_) : nullptr;
    if (merge) plan.add(id, merge);
    return merge != nullptr;
  }

  BackwardPlan plan;

 private:
  bool into_linear(LayerId id, const Linear& linear, const Affine& affine, int depth) {
    const Activation held = fused_activation(graph_[id]);
    const auto activation = moved_behind(held, affine);
    const bool is_plain_fold = depth == 0 && held.code == Activation::None;
    if (!activation || is_plain_fold || unless_output_foldable(graph_, graph_[id], linear, affine) != nullptr)
      return false;
    plan.add(id, [=](Graph& g) {
      fold_into_outputs(g.edit(id), affine);
      if (*activation != held) set_fused_activation(g.edit(id), *activation);
    });
    return true;
  }

  bool into_norm(LayerId id, const Affine& affine) {
    const Layer& layer = graph_[id];
    if (layer.tensors.empty() || (layer.tensors.size() < 2 && affine.has_shift())) return false;
    const bool over_rows = layer.type == Type::LayerNorm || layer.type == Type::RMSNorm;
    const std::int64_t count = layer.tensors[0].count;
    const Possible& shapes = graph_.shapes(layer.tops[0]);
    const bool has_channels =
        layer.type != Type::InstanceNorm || shapes.only().rank() >= 3 || affine.is_uniform();
    if (!has_channels || !affine.runs_along(over_rows ? Along::Innermost : Along::Outermost, count))
      return false;
    plan.add(id, [=](Graph& g) {
      std::vector<Tensor>& tensors = g.edit(id).tensors;
      for (std::size_t t = 0; t < tensors.size(); ++t) {
        std::vector<double> values = tensors[t].values();
        for (std::int64_t i = 0; i < count; ++i)
          values[i] = affine.gain_at(i) * values[i] + (t == 1 ? affine.shift_at(i) : 0);
        tensors[t] = Tensor::of(std::move(values));
      }
    });
    return true;
  }

  bool into_branches(const Layer& concat, const Affine& affine, int depth) {
    const Shape whole = graph_.shapes(concat.tops[0]).only();
    if (whole.rank() == 0 && !affine.is_uniform()) return false;
    const int axis = affine.outermost ? 0 : whole.rank() - 1;
    const bool is_cut =
        !affine.is_uniform() && (whole.rank() == 1 || whole.axis(concat.params.integer(0)) == axis);
    if (is_cut && whole[axis] != affine.size()) return false;
    std::int64_t first = 0;
    for (const BlobId branch : concat.bottoms) {
      const Shape shape = graph_.shapes(branch).only();
      const Extent count = !is_cut ? affine.size() : shape.rank() == whole.rank() ? shape[axis] : 0;
      if (!known(count) || first + count > affine.size() ||
          !sink(branch, affine.part(first, count), depth + 1))
        return false;
      if (is_cut) first += count;
    }
    return true;
  }

  const Graph& graph_;
  Type origin_;
};

}  // namespace

Match move_affine(const Graph& graph, LayerId id) {
  const BlobId input = affine_input(graph, graph[id]);
  if (input == kNone || graph.private_producer(input) == kNone) return {};
  const AffineLayer source = describe_affine(graph, graph[id]);
  AffineMover mover(graph, graph[id].type);
  if (!source || !mover.sink(input, source.affine, 0)) return {};
  if (!source.affine.suits_fp16()) return reason::kGainRange;
  return std::move(mover.plan).removing(id, input);
}

}  // namespace nnfold
