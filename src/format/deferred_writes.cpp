#include "format/deferred_writes.h"

#include <algorithm>

namespace nnfold {

DeferredWrites::DeferredWrites(NamedBytes file, std::int64_t window_bytes,
                               std::function<void(std::int64_t)> write)
    : file_(std::move(file)),
      window_bytes_(window_bytes),
      write_(std::move(write)),
      states_(memory_size((file_.size + window_bytes - 1) / window_bytes), State::Missing) {}

void DeferredWrites::write_now(const Machine& machine, const Progress& progress,
                               const std::function<bool(std::int64_t)>& defer) {
  std::vector<std::int64_t> windows;
  for (std::int64_t window = 0; window < std::ssize(states_); ++window) {
    if (states_[window] == State::Missing && !defer(window)) windows.push_back(window);
  }
  parallel_for(machine, std::ssize(windows), [&](std::int64_t i, int) {
    write_(windows[i]);
    states_[windows[i]] = State::Written;
    if (progress) progress(i + 1, std::ssize(windows));
  });
}

void DeferredWrites::read(std::int64_t offset, std::int64_t size, void* to) const {
  for (std::int64_t window = offset / window_bytes_; size > 0 && window * window_bytes_ < offset + size;
       ++window)
    await(window);
  file_.source->read(offset, size, to);
}

// A thread writes ahead in place of waiting, and also whenever no other thread is writing.
void DeferredWrites::await(std::int64_t window) const {
  constexpr std::int64_t kAhead = 3;
  std::unique_lock lock(mutex_);
  do {
    const auto end = states_.begin() + std::min<std::int64_t>(window + kAhead, std::ssize(states_));
    const auto missing = std::find(states_.begin() + window, end, State::Missing);
    const bool is_ready = states_[window] == State::Written;
    if (missing != end && (!is_ready || writers_ == 0)) {
      write_unlocked(missing - states_.begin(), lock);
    } else if (!is_ready) {
      written_.wait(lock);
    }
  } while (states_[window] != State::Written);
}

void DeferredWrites::write_unlocked(std::int64_t window, std::unique_lock<std::mutex>& lock) const {
  const auto end_as = [&](State state) {
    lock.lock();
    states_[window] = state;
    --writers_;
    written_.notify_all();
  };
  states_[window] = State::Writing;
  ++writers_;
  lock.unlock();
  try {
    write_(window);
  } catch (...) {
    end_as(State::Missing);
    throw;
  }
  end_as(State::Written);
}

}  // namespace nnfold
