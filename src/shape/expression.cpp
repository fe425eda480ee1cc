#include "shape/expression.h"

#include <cmath>
#include <locale>
#include <map>
#include <sstream>

namespace nnfold {
namespace {

// ncnn computes in int while both operands are ints, and in float otherwise. A double holds either exactly.
struct Operand {
  bool is_known = false;
  bool is_integer = true;
  double value = 0;
};

enum class Yields { LikeOperands, Integer, Float };

struct Operator {
  int arity;
  Yields yields;
  double (*apply)(double, double);
};

std::int64_t whole(double x) { return std::fabs(x) < 0x1p31 ? static_cast<std::int64_t>(x) : 0; }

#define NNFOLD_OPERATOR(name, arity, yields, result)                                              \
  {                                                                                               \
    name, {                                                                                       \
      arity, Yields::yields, [](double a, [[maybe_unused]] double b) -> double { return result; } \
    }                                                                                             \
  }
#define NNFOLD_FUNCTION(name) NNFOLD_OPERATOR(#name, 1, Float, std::name(a))

const Operator* find_operator(std::string_view name) {
  static const std::map<std::string_view, Operator> operators{
      NNFOLD_OPERATOR("+", 2, LikeOperands, a + b), NNFOLD_OPERATOR("-", 2, LikeOperands, a - b),
      NNFOLD_OPERATOR("*", 2, LikeOperands, (a * b)),
      NNFOLD_OPERATOR("//", 2, LikeOperands, std::floor(static_cast<float>(a / b))),
      NNFOLD_OPERATOR("max", 2, LikeOperands, std::max(a, b)),
      NNFOLD_OPERATOR("min", 2, LikeOperands, std::min(a, b)),
      NNFOLD_OPERATOR("abs", 1, LikeOperands, std::fabs(a)), NNFOLD_OPERATOR("neg", 1, LikeOperands, -a),
      NNFOLD_OPERATOR("sign", 1, LikeOperands, (a > 0) - (a < 0)),
      NNFOLD_OPERATOR("square", 1, LikeOperands, (a * a)),
      NNFOLD_OPERATOR("trunc", 1, Integer, std::trunc(a)), NNFOLD_OPERATOR("ceil", 1, Integer, std::ceil(a)),
      NNFOLD_OPERATOR("floor", 1, Integer, std::floor(a)),
      NNFOLD_OPERATOR("round", 1, Integer, std::round(a)),
      NNFOLD_OPERATOR("and", 2, Integer, whole(a) & whole(b)),
      NNFOLD_OPERATOR("or", 2, Integer, whole(a) | whole(b)),
      NNFOLD_OPERATOR("xor", 2, Integer, whole(a) ^ whole(b)),
      NNFOLD_OPERATOR("lshift", 2, Integer, whole(a) << (whole(b) & 31)),
      NNFOLD_OPERATOR("rshift", 2, Integer, whole(a) >> (whole(b) & 31)),
      NNFOLD_OPERATOR("/", 2, Float, a / b), NNFOLD_OPERATOR("atan2", 2, Float, std::atan2(a, b)),
      NNFOLD_OPERATOR("fmod", 2, Float, std::fmod(a, b)), NNFOLD_OPERATOR("pow", 2, Float, std::pow(a, b)),
      NNFOLD_OPERATOR("remainder", 2, Float, std::fmod(a, b) + (a * b < 0 ? b : 0)),
      NNFOLD_OPERATOR("logaddexp", 2, Float, std::log(std::exp(a) + std::exp(b))),
      NNFOLD_OPERATOR("reciprocal", 1, Float, 1 / a), NNFOLD_OPERATOR("rsqrt", 1, Float, 1 / std::sqrt(a)),
      // clang-format off
      NNFOLD_FUNCTION(acos), NNFOLD_FUNCTION(acosh), NNFOLD_FUNCTION(asin), NNFOLD_FUNCTION(asinh),
      NNFOLD_FUNCTION(atan), NNFOLD_FUNCTION(atanh), NNFOLD_FUNCTION(cos), NNFOLD_FUNCTION(cosh),
      NNFOLD_FUNCTION(erf), NNFOLD_FUNCTION(exp), NNFOLD_FUNCTION(log), NNFOLD_FUNCTION(log10),
      NNFOLD_FUNCTION(sin), NNFOLD_FUNCTION(sinh), NNFOLD_FUNCTION(sqrt), NNFOLD_FUNCTION(tan),
      NNFOLD_FUNCTION(tanh),
      // clang-format on
  };
  const auto found = operators.find(name);
  return found != operators.end() ? &found->second : nullptr;
}

#undef NNFOLD_FUNCTION
#undef NNFOLD_OPERATOR

Operand apply_operator(std::string_view name, const Operator& op, const Operand& a, const Operand& b) {
  if (!a.is_known || !b.is_known) return {};
  const bool integers = a.is_integer && b.is_integer;
  const bool is_integer = op.yields == Yields::Integer || (op.yields == Yields::LikeOperands && integers);
  const double value = name == "//" && integers ? std::trunc(a.value / b.value) : op.apply(a.value, b.value);
  return {true, is_integer, is_integer ? value : static_cast<float>(value)};
}

std::optional<Operand> read_operand(std::string_view token, std::span<const Shape> bottoms) {
  const std::size_t letter =
      token.size() == 2 ? std::string_view("whdcn").find(token[1]) : std::string_view::npos;
  if (letter != std::string_view::npos && token[0] >= '0' && token[0] <= '9') {
    if (token[0] - '0' >= std::ssize(bottoms)) return std::nullopt;
    const Shape& shape = bottoms[token[0] - '0'];
    const Extent extent = std::array<Extent, 5>{shape.w(), shape.h(), shape.d(), shape.c(), 1}[letter];
    return Operand{known(extent), true, static_cast<double>(extent)};
  }
  std::istringstream stream{std::string(token)};
  stream.imbue(std::locale::classic());
  float value = 0;
  if (!(stream >> value)) return std::nullopt;
  return Operand{true, value == std::trunc(value), value};
}

}  // namespace

std::optional<std::vector<SizeValue>> evaluate_sizes(std::string_view expression,
                                                     std::span<const Shape> bottoms) {
  // Prefix notation, so it is read from the right.
  std::vector<Operand> stack;
  while (!expression.empty()) {
    const std::size_t separator = expression.find_last_of("(),");
    const std::string_view token = expression.substr(separator + 1);
    expression = expression.substr(0, separator == std::string_view::npos ? 0 : separator);
    if (token.empty()) continue;
    if (const Operator* op = find_operator(token)) {
      if (std::ssize(stack) < op->arity) return std::nullopt;
      const Operand result = apply_operator(token, *op, stack.back(), stack[stack.size() - op->arity]);
      stack.resize(stack.size() - op->arity);
      stack.push_back(result);
    } else if (const auto operand = read_operand(token, bottoms)) {
      stack.push_back(*operand);
    } else {
      return std::nullopt;
    }
  }
  std::vector<SizeValue> values;
  for (auto operand = stack.rbegin(); operand != stack.rend(); ++operand) {
    if (std::isnan(operand->value)) return std::nullopt;
    values.push_back(
        {operand->is_known, static_cast<std::int64_t>(std::clamp(operand->value, -0x1p31, 0x1p31))});
  }
  return values;
}

}  // namespace nnfold
