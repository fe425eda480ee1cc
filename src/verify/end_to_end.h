// Runs two whole models on the same inputs. Where a layer cannot be run, they are run up to it and onward
// from it.
#pragma once

#include "exec/run_model.h"
#include "shape/model_shapes.h"
#include "verify/outputs.h"

namespace nnfold {

// What to feed both models and which of their blobs to compare.
struct RunPlan {
  std::array<BlobValues, 2> fed;
  std::vector<std::array<BlobId, 2>> compared;
  std::vector<std::string> notes;
  bool skips_layers = false;
};

// `inputs` are those of `a`. The inputs of a cut get the values that `a` computes for them.
RunPlan plan_end_to_end(const Model& a, const ModelShapes& shapes, const Model& b, const BlobValues& inputs,
                        std::uint64_t seed, const Machine& machine);

// The compared blobs of one side, in the plan's order.
std::vector<Array> run_side(const Model& model, const RunPlan& plan, int side, RunRequest request,
                            const Machine& machine);
std::vector<BlobComparison> compare_sides(const Model& a, const RunPlan& plan,
                                          const std::vector<Array>& expected,
                                          const std::vector<Array>& actual);

// The default tolerance for the outputs of these two.
double output_tolerance(const Model& a, const Model& b);

}  // namespace nnfold
