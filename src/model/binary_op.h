#pragma once

#include "model/model.h"

namespace nnfold {

// BinaryOp's parameters. The reversed operations of ncnn appear here as their plain form with `swapped` set.
struct BinaryOp {
  enum Code : int {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Pow,
    Atan2 = 10,
    Fmod = 12,
    LogAddExp = 14,
    FloorDiv,
    Remainder = 17,
    Unknown = 19
  };
  static constexpr int kCodeId = 0, kWithScalarId = 1, kScalarId = 2;

  explicit BinaryOp(const Params& params)
      : with_scalar(params.flag(kWithScalarId)), scalar(params.real(kScalarId)) {
    const int number = params.integer(kCodeId);
    code = number >= 0 && number < Unknown ? static_cast<Code>(number) : Unknown;
    for (const auto& [plain, reversed] : kReversals) {
      if (number != reversed) continue;
      code = plain;
      swapped = true;
    }
  }

  // ncnn's code for the same operation with its operands the other way round.
  [[nodiscard]] int reversed_number() const {
    for (const auto& [plain, reversed] : kReversals) {
      if (code == plain && !swapped) return reversed;
    }
    return code;
  }

  Code code;
  bool swapped = false;
  bool with_scalar;
  float scalar;

 private:
  static constexpr std::pair<Code, int> kReversals[] = {
      {Sub, 7}, {Div, 8}, {Pow, 9}, {Atan2, 11}, {Fmod, 13}, {FloorDiv, 16}, {Remainder, 18}};
};

// Those of UnaryOp's operations that rewrites know.
struct UnaryOp {
  enum Code : int { Abs, Negate, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Log, Reciprocal = 15, Tanh };
  static constexpr int kCodeId = 0;
};

struct Eltwise {
  enum Code : int { Product, Sum, Max };
  static constexpr int kCodeId = 0, kCoefficientsId = 1;
};

}  // namespace nnfold
