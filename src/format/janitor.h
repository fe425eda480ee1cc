#pragma once

#include <sys/types.h>

#include <string>

#include "format/file.h"

namespace nnfold {

// A child process that removes `path` if this process dies while the object lives. If there can be no child,
// it does nothing.
class Janitor {
 public:
  explicit Janitor(const std::string& path);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

 private:
  Descriptor lifeline_;  // The child waits for this pipe to close.
  pid_t child_ = -1;
};

}  // namespace nnfold
