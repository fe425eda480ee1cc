// What a report needs so that two devices can be compared.
#pragma once

#include <string>

namespace nnfold {

struct Host {
  std::string cpu;
  std::string architecture;  // That of this binary.
  bool emulated = false;     // Timings then say nothing about any device.
};

Host describe_host();

}  // namespace nnfold
