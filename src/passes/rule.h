// A rule looks at one layer of a const graph and returns a plan, a reason, or nothing.
#pragma once

#include <functional>

#include "passes/graph.h"

namespace nnfold {

// Why a rewrite that nearly fits was declined. Null where there is no obstacle.
using Reason = const char*;

namespace reason {
inline constexpr char kNeedsShape[] = "a rank or an extent is unknown; --shape would allow it";
inline constexpr char kShared[] = "the blob in between has another reader";
inline constexpr char kPinned[] = "the blob in between is an input, an output or kept";
inline constexpr char kAfterActivation[] = "the layer before it already ends in an activation";
inline constexpr char kOtherAxis[] = "it does not run along the layer's channels";
inline constexpr char kChangesShape[] = "its constant changes the blob's shape";
inline constexpr char kDynamicWeights[] = "the weights arrive as a blob";
inline constexpr char kNotFinite[] = "its gains or shifts are not finite, or too large for fp32 weights";
inline constexpr char kGainRange[] = "its gains are outside 2^-8 to 2^8, which would harm fp16 inference";
inline constexpr char kLargeMean[] = "it removes a mean beyond 2^8, which would cost digits";
inline constexpr char kGemmBias[] = "the Gemm's C is no vector along its outputs, or its alpha is 0";
inline constexpr char kInt8Output[] = "the layer's output is int8";
inline constexpr char kInt8Input[] = "nothing folds into the input of an int8 layer";
inline constexpr char kInt8AtLoad[] =
    "ncnn quantises these weights at load, so scaling them would change their rounding";
inline constexpr char kInt8Scales[] = "the int8 weight scales cannot express these gains";
inline constexpr char kInt8Type[] = "ncnn runs the two layer types differently in int8";
inline constexpr char kPaddedShift[] = "its shift would not reach the padding";
inline constexpr char kPadValue[] = "the padding is not zero";
inline constexpr char kAutomaticPads[] = "the convolution pads automatically";
inline constexpr char kPads[] = "the convolution pads";
inline constexpr char kOddActivation[] = "ncnn's back ends disagree on an activation with these parameters";
inline constexpr char kBroadcasts[] = "its operands broadcast, which Eltwise does not";
inline constexpr char kBloats[] = "the result would make the file larger";
inline constexpr char kLoudIdentity[] = "the identity would dwarf the weights, which harms int8";
inline constexpr char kNamesBoth[] = "both of its blobs have to keep their names";
inline constexpr char kInsideRows[] = "its input has rank 2, which InnerProduct may take row by row";
}  // namespace reason

struct Match {
  Match() = default;
  Match(Reason why) : reason(why) {}  // NOLINT(google-explicit-constructor): lets a rule return a reason
  Match(std::vector<LayerId> involved, std::function<void(Graph&)> plan)
      : layers(std::move(involved)), apply(std::move(plan)) {}

  Reason reason = nullptr;
  std::vector<LayerId> layers;  // For the report, in the order of the data.
  std::function<void(Graph&)> apply;
};

// The obstacle to making a blob vanish, if any.
inline Reason unless_private(const Graph& graph, BlobId blob) {
  return graph.is_private(blob) ? nullptr : graph.is_pinned(blob) ? reason::kPinned : reason::kShared;
}

// How far a rule follows links, which keeps the time linear in the graph.
inline constexpr int kFarthestMove = 16;

Match drop_unread_constant(const Graph& graph, LayerId id);
Match drop_identity(const Graph& graph, LayerId id);
Match fold_constants(const Graph& graph, LayerId id);
Match fold_affine(const Graph& graph, LayerId id);
Match merge_affine(const Graph& graph, LayerId id);
Match inline_scalar(const Graph& graph, LayerId id);
Match prelu_to_leaky_relu(const Graph& graph, LayerId id);
Match fuse_activation(const Graph& graph, LayerId id);
Match means_to_global_pooling(const Graph& graph, LayerId id);
Match convolution_to_inner_product(const Graph& graph, LayerId id);
Match drop_broadcast_reshape(const Graph& graph, LayerId id);
Match sum_to_eltwise(const Graph& graph, LayerId id);
Match merge_duplicates(const Graph& graph, LayerId id);
Match move_affine(const Graph& graph, LayerId id);
Match fold_forward(const Graph& graph, LayerId id);
Match fold_norm_forward(const Graph& graph, LayerId id);
Match compose_activations(const Graph& graph, LayerId id);
Match drop_redundant_activation(const Graph& graph, LayerId id);
Match fuse_hard_sigmoid(const Graph& graph, LayerId id);
Match recognise_hard_sigmoid(const Graph& graph, LayerId id);
Match recognise_gate(const Graph& graph, LayerId id);
Match absorb_padding(const Graph& graph, LayerId id);
Match merge_branches(const Graph& graph, LayerId id);
Match collapse_reshapes(const Graph& graph, LayerId id);
Match collapse_permutes(const Graph& graph, LayerId id);

}  // namespace nnfold
