#pragma once

#include <span>

#include "kernels/kernels.h"

namespace nnfold::kernels {

// The tables that this CPU can run, slowest first.
std::span<const Kernels* const> supported();

}  // namespace nnfold::kernels
