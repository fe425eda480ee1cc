#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace nnfold {

// Bad input, usage or I/O. The message names the place and, where there is one, the cure.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nnfold
