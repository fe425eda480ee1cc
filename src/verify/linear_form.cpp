#include "verify/linear_form.h"

#include "exec/run_layer.h"
#include "model/binary_op.h"
#include "verify/finding.h"

namespace nnfold {
namespace {

// The position of the step's one input that is no constant, or kNone.
int data_position(const Region& region, const Step& step) {
  int position = kNone;
  for (int i = 0; i < std::ssize(step.in); ++i) {
    if (region.values[step.in[i]].constant) continue;
    if (position != kNone) return kNone;
    position = i;
  }
  return position;
}

bool acts_per_element(const Layer& layer) {
  constexpr std::array kTypes{Type::BatchNorm, Type::Bias, Type::PReLU, Type::BinaryOp, Type::Eltwise};
  return type_info(layer.type).pointwise || (layer.type == Type::Scale && !layer.tensors.empty()) ||
         std::find(kTypes.begin(), kTypes.end(), layer.type) != kTypes.end();
}

// The layers that a positive gain passes, so that it can be read off at the linear layer's input.
bool may_precede(const Region& region, const Step& step) {
  constexpr std::array kTypes{Type::Padding, Type::Pooling, Type::Pooling1D, Type::Pooling3D,
                              Type::Interp,  Type::ReLU,    Type::PReLU};
  return is_affine_step(region, step) ||
         (step.in.size() == 1 && (only_reshapes(step.layer->type) ||
                                  std::find(kTypes.begin(), kTypes.end(), step.layer->type) != kTypes.end()));
}

bool is_row_norm(const Layer& layer) { return layer.type == Type::LayerNorm || layer.type == Type::RMSNorm; }

bool follows(const Region& region, const Step& step, ValueId value) {
  const int position = data_position(region, step);
  return position != kNone && step.in[position] == value;
}

}  // namespace

bool is_affine_step(const Region& region, const Step& step) {
  const Layer& layer = *step.layer;
  const int position = data_position(region, step);
  if (position == kNone) return false;
  if (layer.type == Type::BinaryOp) {
    const BinaryOp binary(layer.params);
    return binary.code < BinaryOp::Div || (binary.code == BinaryOp::Div && binary.swapped == (position == 1));
  }
  return layer.type == Type::BatchNorm || layer.type == Type::Bias || layer.type == Type::Dropout ||
         (layer.type == Type::Scale && position == 0) ||
         (layer.type == Type::Power && layer.params.real(0, 1) == 1) ||
         (layer.type == Type::UnaryOp && layer.params.integer(UnaryOp::kCodeId) == UnaryOp::Negate);
}

std::optional<LinearForm> LinearForm::of(const Region& region, int side) {
  const Fragment& fragment = region.sides[side];
  if (fragment.goals.size() != 1) return std::nullopt;
  LinearForm form{.goal = fragment.goals[0]};
  for (const Step& step : fragment.steps) {
    if (region.values[step.out[0]].constant) {
      form.constants.push_back(&step);
    } else if (form.step != nullptr) {
      const auto is_outside = [&](ValueId v) { return !region.values[v].constant && v < form.step->out[0]; };
      const auto is_input = [&](ValueId v) {
        return std::find(region.inputs.begin(), region.inputs.end(), v) != region.inputs.end();
      };
      if (!acts_per_element(*step.layer) || std::any_of(step.in.begin(), step.in.end(), is_outside) ||
          std::any_of(step.in.begin(), step.in.end(), is_input))
        return std::nullopt;
      form.tail.push_back(&step);
    } else if (const auto linear = describe_linear(*step.layer)) {
      if (linear->dynamic || linear->int8_term > 100 ||
          (!form.before.empty() && step.in[0] != form.before.back()->out[0]))
        return std::nullopt;
      form.step = &step;
      form.linear = *linear;
    } else if (form.before.empty() ? is_row_norm(*step.layer) || may_precede(region, step)
                                   : may_precede(region, step) && form.norm() == nullptr &&
                                         follows(region, step, form.before.back()->out[0])) {
      form.before.push_back(&step);
    } else {
      return std::nullopt;
    }
  }
  if (form.step == nullptr) return std::nullopt;
  if (form.norm() != nullptr &&
      (form.linear.window.dimensions > 0 || form.norm()->params.integer(0) != form.linear.row_length))
    return std::nullopt;

  std::vector<int> readers(region.values.size());
  for (const Step* step : form.tail) {
    for (const ValueId value : step->in) ++readers[value];
  }
  for (const Step* step : form.tail) {
    const bool continues = follows(region, *step, form.tail_input()) && readers[form.tail_input()] == 1;
    if (fused_activation(*form.step->layer).code != Activation::None || !continues ||
        !is_affine_step(region, *step))
      break;
    form.affine.push_back(step);
  }
  form.tail.erase(form.tail.begin(), form.tail.begin() + std::ssize(form.affine));
  return form;
}

const Layer* LinearForm::norm() const {
  return !before.empty() && is_row_norm(*before[0]->layer) ? before[0]->layer : nullptr;
}

std::optional<Activation> LinearForm::sole_activation() const {
  const Activation fused = fused_activation(*step->layer);
  if (tail.empty()) return fused;
  return tail.size() == 1 && fused.code == Activation::None ? standalone_activation(*tail[0]->layer)
                                                            : std::nullopt;
}

void run_steps(std::span<const Step* const> steps, std::vector<Array>& values, const Machine& machine) {
  for (const Step* step : steps) {
    std::vector<Array> inputs;
    inputs.reserve(step->in.size());
    for (const ValueId value : step->in) inputs.push_back(values[value]);
    std::vector<Array> outputs = run_layer(*step->layer, std::move(inputs), machine);
    for (std::size_t i = 0; i < outputs.size(); ++i) values[step->out[i]] = std::move(outputs[i]);
  }
}

// An input this large drowns the shift, so the gain comes out to one rounding. The second is for large gains.
bool LearntAffine::learn(const Shape& shape, const std::function<Array(Array)>& function) {
  constexpr float kHuge = 0x1p100F, kLarge = 0x1p40F;
  const Array at_zero = function(Array(shape, 0)), at_huge = function(Array(shape, kHuge));
  if (at_zero.shape() != shape) return false;
  Array at_large;
  for (std::int64_t i = 0; i < at_zero.size(); ++i) {
    const double shift = at_zero[i];
    if (std::isinf(at_huge[i]) && at_large.empty()) at_large = function(Array(shape, kLarge));
    const double gain =
        std::isinf(at_huge[i]) ? (at_large[i] - shift) / kLarge : (at_huge[i] - shift) / kHuge;
    Element& e = elements[i];
    e = {gain * e.gain, gain * e.shift + shift, std::fabs(gain) * e.terms + std::fabs(shift)};
  }
  return true;
}

bool LearntAffine::learn(const Shape& shape, const Region& region, std::span<const Step* const> steps,
                         std::vector<Array>& values, const Machine& machine) {
  for (const Step* step : steps) {
    const int position = data_position(region, *step);
    const bool keeps_shape = learn(shape, [&](Array x) {
      std::vector<Array> inputs(step->in.size());
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = values[step->in[i]];
      inputs[position] = std::move(x);
      return run_layer(*step->layer, std::move(inputs), machine)[0];
    });
    if (!keeps_shape) return false;
    // A BatchNorm's shift is a difference, and may be far smaller than its terms.
    if (step->layer->type != Type::BatchNorm) continue;
    const std::vector<float> bias = step->layer->tensors[3].floats();
    const std::int64_t plane = shape.count() / shape[0];
    for (std::int64_t c = 0; c < shape[0]; ++c) {
      for (std::int64_t i = c * plane; i < (c + 1) * plane; ++i) elements[i].terms += std::fabs(bias[c]);
    }
  }
  return true;
}

}  // namespace nnfold
