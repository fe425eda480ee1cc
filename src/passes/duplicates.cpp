// Two equal layers that read the same values become one layer and a Split.
#include "format/tensor_encoder.h"
#include "kernels/dispatch.h"
#include "passes/linear_edit.h"

namespace nnfold {
namespace {

constexpr std::size_t kMostSiblings = 64;

bool same_when_written(const Tensor& a, const Tensor& b) {
  const Machine machine{kernels::supported().back(), 1};
  if (a.count != b.count || a.written != b.written) return false;
  if (a.is_verbatim() && b.is_verbatim()) return same_bytes(a, b, machine);
  constexpr std::int64_t kPiece = 1024;
  TensorEncoder encoder(*machine.kernels);
  std::array<float, kPiece> left{}, right{};
  for (std::int64_t first = 0; first < a.count; first += kPiece) {
    const std::int64_t count = std::min(kPiece, a.count - first);
    encoder.as_stored(a, first, count, left.data());
    encoder.as_stored(b, first, count, right.data());
    if (!std::equal(left.begin(), left.begin() + count, right.begin())) return false;
  }
  return true;
}

bool are_duplicates(const Graph& graph, const Layer& a, const Layer& b) {
  if (a.type != b.type || a.custom_type != b.custom_type || a.tops.size() != 1 || graph.is_pinned(a.tops[0]))
    return false;
  if (!std::equal(a.bottoms.begin(), a.bottoms.end(), b.bottoms.begin(), b.bottoms.end(),
                  [&](BlobId x, BlobId y) { return graph.are_siblings(x, y); }))
    return false;
  if (!a.params.same_values(b.params, 1U << kShapeHintsId) || has_input_shifts(a) != has_input_shifts(b))
    return false;
  if (has_input_shifts(a) && a.tensors[0].gains->input_shifts != b.tensors[0].gains->input_shifts)
    return false;
  return std::equal(a.tensors.begin(), a.tensors.end(), b.tensors.begin(), b.tensors.end(),
                    same_when_written);
}

}  // namespace

Match merge_duplicates(const Graph& graph, LayerId id) {
  const Layer& layer = graph[id];
  const bool computes = layer.type != Type::Custom && layer.type != Type::Split && layer.type != Type::Noop &&
                        layer.type != Type::DeepCopy;
  if (!computes || layer.bottoms.empty() || layer.tops.size() != 1 || graph.is_pinned(layer.tops[0]))
    return {};
  const Layer* split = graph.producer(layer.bottoms[0]);
  if (split == nullptr || split->type != Type::Split) return {};
  for (const BlobId sibling : std::span(split->tops).first(std::min(split->tops.size(), kMostSiblings))) {
    const LayerId original = graph.private_reader(sibling);
    if (original == kNone || original == id || !are_duplicates(graph, graph[original], layer)) continue;
    return {{original, id}, [=](Graph& g) {
              for (std::size_t i = 0; i < g[id].bottoms.size(); ++i) {
                if (g[original].bottoms[i] != g[id].bottoms[i]) g.rename(g[original].bottoms[i]);
              }
              g.share_top(original, id);
            }};
  }
  return {};
}

}  // namespace nnfold
