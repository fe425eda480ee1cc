#include "format/janitor.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace nnfold {

Janitor::Janitor(const std::string& path) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Descriptor watched(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  child_ = ::fork();
  // A group of its own keeps the child out of reach of Ctrl-C.
  if (child_ > 0) ::setpgid(child_, child_);
  if (child_ != 0) return;

  ::close(lifeline_.get());
  char nothing = 0;
  while (::read(watched.get(), &nothing, 1) < 0 && errno == EINTR) {
  }
  ::unlink(path.c_str());
  ::_exit(0);
}

// Closing the pipe would not do: later children have inherited it.
Janitor::~Janitor() {
  if (child_ > 0 && ::kill(child_, SIGKILL) == 0) ::waitpid(child_, nullptr, 0);
}

}  // namespace nnfold
