// A file whose windows are written just before they are first read back. The reader then finds them in cache,
// and has work to do while another thread holds the file system's lock.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "format/file.h"

namespace nnfold {

class DeferredWrites : public ByteSource {
 public:
  // `write` puts one window into `file`, from any thread.
  DeferredWrites(NamedBytes file, std::int64_t window_bytes, std::function<void(std::int64_t window)> write);

  // Writes the windows that are still missing, but for those that `defer` picks.
  void write_now(const Machine& machine, const Progress& progress,
                 const std::function<bool(std::int64_t window)>& defer);
  void read(std::int64_t offset, std::int64_t size, void* to) const override;

 private:
  enum class State : std::uint8_t { Missing, Writing, Written };

  void await(std::int64_t window) const;
  void write_unlocked(std::int64_t window, std::unique_lock<std::mutex>& lock) const;

  NamedBytes file_;
  std::int64_t window_bytes_;
  std::function<void(std::int64_t)> write_;
  mutable std::mutex mutex_;
  mutable std::condition_variable written_;
  mutable std::vector<State> states_;
  mutable int writers_ = 0;
};

}  // namespace nnfold
