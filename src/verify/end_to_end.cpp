#include "verify/end_to_end.h"

#include <set>

#include "base/random.h"
#include "verify/region.h"

namespace nnfold {
namespace {

// Most such layers keep their input's size; the layers after them may force the rank and the channels.
Shape guess_top_shape(const Possible& possible, const Shape& like) {
  const Shape* same_rank = possible.of_rank(like.rank());
  Shape shape = same_rank != nullptr ? *same_rank : *(possible.end() - 1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!known(shape[axis])) shape.set(axis, same_rank != nullptr ? like[axis] : 8);
  }
  return shape;
}

class RunPlanner {
 public:
  RunPlanner(const Model& a, const ModelShapes& shapes, const Model& b)
      : a_(a), b_(b), facts_(shapes), pairs_(a, b), shapes_(a.blobs.size()) {}

  RunPlan plan(const BlobValues& inputs, std::uint64_t seed, const Machine& machine) && {
    plan_.fed[0] = inputs;
    for (const auto& [blob, array] : inputs) shapes_[blob] = array.empty() ? Shape{1} : array.shape();
    for (const Layer& layer : a_.layers) {
      if (layer.type == Type::Input) continue;
      if (can_run(layer)) {
        trace(layer);
      } else {
        bridge(layer, seed);
      }
    }
    feed_second(machine);
    for (const BlobId output : b_.outputs()) {
      if (pairs_.twin(1, output) != kNone) points_.insert(pairs_.twin(1, output));
    }
    choose_points();
    if (!unrunnable_.empty()) {
      plan_.skips_layers = true;
      plan_.notes.push_back(
          fmt::format("nnfold cannot run {}; the models were run up to such layers, and onward from them on "
                      "seeded values",
                      fmt::join(unrunnable_, ", ")));
    }
    return std::move(plan_);
  }

 private:
  void trace(const Layer& layer) {
    std::vector<Shape> bottoms, tops;
    bool has_empty_cache = false;
    for (const BlobId bottom : layer.bottoms) {
      if (!shapes_[bottom].complete()) return;
      bottoms.push_back(shapes_[bottom]);
      has_empty_cache = has_empty_cache || (plan_.fed[0].contains(bottom) && plan_.fed[0][bottom].empty());
    }
    Coincidences coincidences;
    if (has_empty_cache) {
      tops = {bottoms[0].with(bottoms[0].rank() - 1, bottoms[2].w()), bottoms[1], bottoms[2]};
    } else if (infer_shapes(layer, bottoms, tops, coincidences) != Inferred::Shapes) {
      return;
    }
    for (std::size_t i = 0; i < tops.size(); ++i) shapes_[layer.tops[i]] = tops[i];
  }

  void bridge(const Layer& layer, std::uint64_t seed) {
    unrunnable_.insert(layer.type_name());
    points_.insert(layer.bottoms.begin(), layer.bottoms.end());
    for (const BlobId top : layer.tops) {
      if (a_.blobs[top].consumers.empty() || pairs_.twin(0, top) == kNone) continue;
      shapes_[top] = guess_top_shape(facts_.firm.blobs[top],
                                     layer.bottoms.empty() ? Shape() : shapes_[layer.bottoms[0]]);
      if (shapes_[top].complete())
        plan_.fed[0][top] = Array::random(shapes_[top], mix_seed(seed, a_.blobs[top].name), -1, 1);
    }
  }

  void feed_second(const Machine& machine) {
    BlobValues values = plan_.fed[0];
    std::vector<BlobId> inner;
    for (const BlobId input : b_.inputs()) {
      const BlobId twin = pairs_.twin(1, input);
      if (twin != kNone && !values.contains(twin) && shapes_[twin].complete()) inner.push_back(twin);
    }
    if (!inner.empty()) values.merge(run_model(a_, values, inner, machine));
    for (const auto& [blob, array] : values) {
      if (pairs_.twin(0, blob) != kNone) plan_.fed[1][pairs_.twin(0, blob)] = array;
    }
  }

  void choose_points() {
    const std::vector<bool> computable = computable_blobs(b_, plan_.fed[1]);
    int missed = 0;
    for (const BlobId blob : points_) {
      const BlobId twin = pairs_.twin(0, blob);
      if (twin == kNone || plan_.fed[1].contains(twin) ||
          (!a_.is_input(blob) && !can_run(a_.layers[a_.blobs[blob].producer])))
        continue;
      if (shapes_[blob].complete() && computable[twin]) {
        plan_.compared.push_back({blob, twin});
      } else {
        ++missed;
      }
    }
    plan_.skips_layers = missed > 0;
    if (missed > 0)
      plan_.notes.push_back(fmt::format(
          "{} blobs could not be reached from end to end, since a shape on the way is unknown", missed));
  }

  const Model &a_, &b_;
  const ModelShapes& facts_;
  Correspondence pairs_;
  std::vector<Shape> shapes_;
  std::set<BlobId> points_;
  std::set<std::string_view> unrunnable_;
  RunPlan plan_;
};

bool stores(const Model& model, Storage storage) {
  return std::any_of(model.layers.begin(), model.layers.end(), [&](const Layer& layer) {
    return std::any_of(layer.tensors.begin(), layer.tensors.end(),
                       [&](const Tensor& t) { return t.storage == storage; });
  });
}

}  // namespace

RunPlan plan_end_to_end(const Model& a, const ModelShapes& shapes, const Model& b, const BlobValues& inputs,
                        std::uint64_t seed, const Machine& machine) {
  return RunPlanner(a, shapes, b).plan(inputs, seed, machine);
}

std::vector<Array> run_side(const Model& model, const RunPlan& plan, int side, RunRequest request,
                            const Machine& machine) {
  BlobValues values;
  request.fed = plan.fed[side];
  for (const auto& pair : plan.compared) request.wanted.push_back(pair[side]);
  request.receive = [&](BlobId blob, const Array& array) { values[blob] = array; };
  run_model(model, request, machine);
  std::vector<Array> arrays;
  arrays.reserve(request.wanted.size());
  for (const BlobId blob : request.wanted) arrays.push_back(values[blob]);
  return arrays;
}

std::vector<BlobComparison> compare_sides(const Model& a, const RunPlan& plan,
                                          const std::vector<Array>& expected,
                                          const std::vector<Array>& actual) {
  std::vector<BlobComparison> comparisons;
  for (std::size_t i = 0; i < plan.compared.size(); ++i) {
    const Blob& blob = a.blobs[plan.compared[i][0]];
    BlobComparison& comparison = comparisons.emplace_back(compare_blobs(expected[i], actual[i]));
    comparison.blob = blob.name;
    comparison.layer = blob.producer != kNone ? a.layers[blob.producer].name : "";
  }
  return comparisons;
}

double output_tolerance(const Model& a, const Model& b) {
  if (stores(a, Storage::Int8) || stores(b, Storage::Int8)) return kInt8OutputTolerance;
  return stores(a, Storage::Fp16) || stores(b, Storage::Fp16) ? kFp16OutputTolerance : kFp32OutputTolerance;
}

}  // namespace nnfold
