// All that the command prints.
#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "nnfold/nnfold.h"

namespace nnfold::cli {

// Shown on a terminal, once the work has taken long enough to need it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void attach_to(Options& options);
  void clear();

 private:
  void update(const char* stage, double share);

  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  bool visible_ = false;
};

// Reports go to `out`; failures go to stderr, even if `quiet`.
void print_result(const Result& result, bool quiet, std::FILE* out);
// The lines of ncnnoptimize that scripts look for, on stderr as there.
void print_ncnnoptimize_figures(const Result& result);
void print_error(const std::string& message);

}  // namespace nnfold::cli
