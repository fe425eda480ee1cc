// Changes to a linear layer. They touch only vectors of channel length; the writer applies them to the
// weights.
#pragma once

#include "passes/affine.h"

namespace nnfold {

// Whether any value can be added to each output channel, which a Gemm may not allow.
bool has_channel_bias(const Layer& layer, const Linear& linear);

// What keeps `affine`, applied to the layer's output before any activation, out of its weights and bias.
Reason unless_output_foldable(const Graph& graph, const Layer& layer, const Linear& linear,
                              const Affine& affine);
void fold_into_outputs(Layer& layer, const Affine& affine);

// `affine` has one entry for each `run` consecutive weights of a row, and that for each group.
void fold_into_inputs(Layer& layer, const Affine& affine, std::int64_t run);

bool has_input_shifts(const Layer& layer);
// Moves the shifts of fold_into_inputs into the bias. They are multiplied by the weights as these will be
// stored, so that rounding them to fp16 costs no more than usual near the mean that the shifts remove.
void settle_input_shifts(Layer& layer, const Machine& machine);

}  // namespace nnfold
