// g2 * (g1 x + s1) + s2  =  (g2 g1) x + (g2 s1 + s2),  as a scalar BinaryOp, a Scale or a BatchNorm.
#include "passes/merge_affine.h"

#include "model/binary_op.h"

namespace nnfold {
namespace {

Layer per_channel_layer(const Affine& affine, std::int64_t channels, bool as_scale) {
  std::vector<double> gain = affine.gain, shift = affine.shift;
  gain.resize(channels, affine.gain[0]);
  shift.resize(channels, affine.shift[0]);
  Layer layer{.type = as_scale ? Type::Scale : Type::BatchNorm};
  layer.params.set_integer(0, channels);
  layer.tensors.push_back(Tensor::of(std::move(gain)));
  if (as_scale && !affine.has_shift()) return layer;
  if (as_scale) {
    layer.params.set_integer(1, 1);
  } else {
    for (const double mean_then_variance : {0.0, 1.0})
      layer.tensors.push_back(Tensor::of(std::vector<double>(channels, mean_then_variance)));
  }
  layer.tensors.push_back(Tensor::of(std::move(shift)));
  return layer;
}

// Power could hold any uniform gain and shift, but ncnn runs it through powf, which is slower than two
// layers.
std::optional<Layer> layer_for(const Affine& affine, const Possible& shapes, bool as_scale) {
  constexpr int kReversedSub = 7;
  if (affine.is_uniform() && !affine.has_shift()) return scalar_layer(BinaryOp::Mul, affine.gain[0]);
  if (affine.is_uniform() && !affine.has_gain()) return scalar_layer(BinaryOp::Add, affine.shift[0]);
  if (affine.is_uniform() && affine.gain[0] == -1) return scalar_layer(kReversedSub, affine.shift[0]);
  const Extent channels = affine.is_uniform() ? (*shapes.begin())[0] : affine.size();
  const bool fixed =
      std::all_of(shapes.begin(), shapes.end(), [&](const Shape& shape) { return shape[0] == channels; });
  constexpr Extent kMostCopies = 4096;  // Of a uniform gain and shift, which the file has to hold.
  if (!affine.outermost || !known(channels) || !fixed || (affine.is_uniform() && channels > kMostCopies))
    return std::nullopt;
  return per_channel_layer(affine, channels, as_scale);
}

}  // namespace

Layer scalar_layer(int binary_code, double scalar) {
  Layer layer{.type = Type::BinaryOp};
  layer.params.set_integer(BinaryOp::kCodeId, binary_code);
  layer.params.set_integer(BinaryOp::kWithScalarId, 1);
  layer.params.set_real(BinaryOp::kScalarId, scalar);
  return layer;
}

std::function<void(Graph&)> plan_merged_affine(const Graph& graph, LayerId first, const Affine& next,
                                               Type next_type) {
  const AffineLayer held = describe_affine(graph, graph[first]);
  const auto both = held ? held.affine.then(next) : std::nullopt;
  if (!both || !both->is_finite()) return {};
  const Type first_type = graph[first].type;
  const bool as_scale =
      first_type == Type::Scale || (first_type != Type::BatchNorm && next_type == Type::Scale);
  auto layer = layer_for(*both, graph.shapes(graph[first].tops[0]), as_scale);
  if (!layer) return {};
  return [first, input = held.input, content = std::move(*layer)](Graph& g) {
    g.retype(first, content);
    g.set_bottoms(first, {input});
  };
}

Match merge_affine(const Graph& graph, LayerId id) {
  const BlobId input = affine_input(graph, graph[id]);
  const LayerId first = input != kNone ? graph.private_producer(input) : kNone;
  if (first == kNone || affine_input(graph, graph[first]) == kNone) return {};
  const AffineLayer second = describe_affine(graph, graph[id]);
  if (!second) return second.reason;
  auto merge = plan_merged_affine(graph, first, second.affine, graph[id].type);
  if (!merge) return {};
  return {{first, id}, [=](Graph& g) {
            merge(g);
            g.absorb_next(first, id);
          }};
}

}  // namespace nnfold
