#include "format/publish.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <tuple>

#include "base/error.h"

namespace nnfold {
namespace {

std::filesystem::path follow_links(std::filesystem::path path) {
  std::error_code error;
  for (int hops = 0; hops < 40 && std::filesystem::is_symlink(path, error); ++hops) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

std::string hidden_name(const std::string& folder) {
  static std::atomic<unsigned> counter = 0;
  return fmt::format("{}/.nnfold-{}-{}-{:x}", folder, ::getpid(), counter++,
                     std::chrono::system_clock::now().time_since_epoch().count());
}

std::string descriptor_path(const Descriptor& descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor.get());
}

// Android forbids hard links, also to a static Linux program under `adb shell`.
bool is_on_android() {
#if defined(__ANDROID__)
  return true;
#else
  return std::getenv("ANDROID_ROOT") != nullptr;  // NOLINT(concurrency-mt-unsafe)
#endif
}

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

PendingFile::PendingFile(const std::string& path, bool survive_kill) : path_(path) {
  const std::filesystem::path target = follow_links(path);
  target_ = target.string();
  folder_ = target.has_parent_path() ? target.parent_path().string() : ".";
  temporary_ = hidden_name(folder_);
  backup_ = temporary_ + ".old";

  struct stat existing {};
  const bool exists = ::stat(target_.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_with_errno(path_, "write");
  if (!target.has_filename() || (exists && !S_ISREG(existing.st_mode)))
    fail("{}: cannot write: it is no ordinary file", path_);
  if (exists && ::access(target_.c_str(), W_OK) != 0) fail_with_errno(path_, "write");

  const mode_t mode = exists ? existing.st_mode & 0777 : 0666;
  descriptor_ = Descriptor(::open(folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
  // FAT and FUSE have no nameless files; without /proc or hard links, they cannot be given a name.
  named_ =
      is_on_android() || !descriptor_.is_open() || ::access(descriptor_path(descriptor_).c_str(), F_OK) != 0;
  if (named_ && survive_kill) janitor_.emplace(temporary_);
  if (named_)
    descriptor_ = Descriptor(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode));
  if (!descriptor_.is_open()) fail_with_errno(path_, "write");
  if (!exists) return;
  // Neither may succeed: only root can give a file away, and FAT has no modes.
  std::ignore = ::fchown(descriptor_.get(), existing.st_uid, existing.st_gid);
  ::fchmod(descriptor_.get(), mode);  // The umask may have taken bits away.
}

PendingFile::~PendingFile() {
  if (named_) ::unlink(temporary_.c_str());
}

void PendingFile::resize(std::int64_t size) {
  // Reserving the blocks finds a full disk at once, and the writes then take half the time.
  const bool reserved = size > size_ && ::fallocate(descriptor_.get(), 0, 0, size) == 0;
  if (!reserved && size > size_ && (errno == ENOSPC || errno == EDQUOT)) fail_with_errno(path_, "write");
  if (!reserved && ::ftruncate(descriptor_.get(), size) != 0) fail_with_errno(path_, "write");
  size_ = size;
}

void PendingFile::write(std::int64_t offset, std::int64_t size, const void* from) {
  const auto* next = static_cast<const char*>(from);
  while (size > 0) {
    const ssize_t written = ::pwrite(descriptor_.get(), next, std::min<std::int64_t>(size, 1 << 30), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail_with_errno(path_, "write");
    next += written;
    offset += written;
    size -= written;
  }
}

NamedBytes PendingFile::read_back() const {
  Descriptor copy(::fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.is_open()) fail_with_errno(path_, "read back");
  return {path_, std::make_shared<InputFile>(std::move(copy), path_), size_};
}

// All is prepared beforehand, so that commit() only makes system calls and can run in a child that shares
// memory.
class Publication {
 public:
  explicit Publication(std::span<PendingFile* const> files) {
    for (PendingFile* file : files) {
      // While the old file is open, replacing it frees no blocks, which would take many milliseconds.
      steps_.push_back({file, descriptor_path(file->descriptor_),
                        Descriptor(::open(file->target_.c_str(), O_PATH | O_CLOEXEC))});
      if (!steps_.back().old.is_open() && errno != ENOENT) fail_with_errno(file->path_, "write");
    }
  }

  void sync_contents() const {
    for (const Step& step : steps_) {
      if (::fsync(step.file->descriptor_.get()) != 0) fail_with_errno(step.file->path_, "sync");
    }
  }

  void sync_names() const {
    for (const Step& step : steps_) {
      // The files are in place and cannot be taken back, so a failure here is no error.
      ::fsync(Descriptor(::open(step.file->folder_.c_str(), O_RDONLY | O_CLOEXEC)).get());
    }
  }

  // Can be called again, and then goes on from where it was killed.
  void commit() {
    started_ = true;
    const bool done = each(&Step::name) && each(&Step::keep_old) && each(&Step::replace);
    for (Step& step : steps_) step.finish(done);
    finished_ = true;
  }

  // A session of its own keeps the child out of reach of signals to the process group.
  void commit_in_child() {
    std::vector<std::byte> stack(64 << 10);
    const auto body = [](void* self) {
      ::setsid();
      static_cast<Publication*>(self)->commit();
      return 0;
    };
    const pid_t child = ::clone(body, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, this);
    if (child < 0) return commit();
    ::waitpid(child, nullptr, 0);
    // Emulators run the child in a copy of the memory, so its outcome has to be read from the folder.
    if (started_ ? !finished_ : !each(&Step::is_in_place)) commit();
  }

  void report() const {
    if (failed_ == nullptr) return;
    errno = error_;
    fail_with_errno(failed_->path_, "write");
  }

 private:
  struct Step {
    PendingFile* file;
    std::string nameless_path;
    Descriptor old;
    bool backed_up = false, replaced = false;

    bool name() {  // NOLINT(readability-make-member-function-const): changes the file
      file->named_ = file->named_ || replaced ||
                     ::linkat(AT_FDCWD, nameless_path.c_str(), AT_FDCWD, file->temporary_.c_str(),
                              AT_SYMLINK_FOLLOW) == 0 ||
                     errno == EEXIST;
      return file->named_;
    }
    bool keep_old() {
      if (backed_up || !old.is_open()) return true;
      const char *target = file->target_.c_str(), *backup = file->backup_.c_str();
      // Without hard links the old file has to step aside.
      backed_up = ::link(target, backup) == 0 || ::access(backup, F_OK) == 0 || ::rename(target, backup) == 0;
      return backed_up;
    }
    bool replace() {
      replaced = ::rename(file->temporary_.c_str(), file->target_.c_str()) == 0 ||
                 (errno == ENOENT && is_in_place());
      return replaced;
    }
    bool is_in_place() {  // NOLINT(readability-make-member-function-const): as each() takes it
      struct stat ours {};
      struct stat named {};
      return ::fstat(file->descriptor_.get(), &ours) == 0 && ::stat(file->target_.c_str(), &named) == 0 &&
             ours.st_ino == named.st_ino;
    }
    void finish(bool done) const {
      const bool restored = done || !backed_up || ::rename(file->backup_.c_str(), file->target_.c_str()) == 0;
      if (!done && replaced && !backed_up) ::unlink(file->target_.c_str());
      if (backed_up && restored) ::unlink(file->backup_.c_str());
      if (file->named_ && !replaced) ::unlink(file->temporary_.c_str());
      file->named_ = false;
    }
  };

  bool each(bool (Step::*action)()) {
    const auto failing = std::find_if_not(steps_.begin(), steps_.end(), std::mem_fn(action));
    failed_ = failing != steps_.end() ? failing->file : nullptr;
    error_ = errno;
    return failed_ == nullptr;
  }

  std::vector<Step> steps_;
  const PendingFile* failed_ = nullptr;
  int error_ = 0;
  bool started_ = false, finished_ = false;
};

void publish(std::span<PendingFile* const> files, const PublishOptions& options) {
  Publication publication(files);
  if (options.sync) publication.sync_contents();
  {
    const BlockedSignals blocked;
    if (options.survive_kill) {
      publication.commit_in_child();
    } else {
      publication.commit();
    }
  }
  publication.report();
  if (options.sync) publication.sync_names();
}

}  // namespace nnfold
