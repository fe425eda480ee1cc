#include "format/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/error.h"

namespace nnfold {
namespace {

class OwnedBytes : public ByteSource {
 public:
  explicit OwnedBytes(const NamedBytes& from) : data_(scratch_.get<std::byte>(from.size)) {
    from.source->read(0, from.size, data_);
  }
  void read(std::int64_t offset, std::int64_t size, void* to) const override {
    BorrowedBytes(data_).read(offset, size, to);
  }

 private:
  Scratch scratch_;
  std::byte* data_;
};

Descriptor open_for_reading(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused.
  Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor.is_open()) fail_with_errno(path, "open");
  return descriptor;
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

void fail_with_errno(const std::string& path, const char* action) {
  fail("{}: cannot {}: {}", path, action, std::generic_category().message(errno));
}

InputFile::InputFile(const std::string& path) : InputFile(open_for_reading(path), path) {}

InputFile::InputFile(Descriptor descriptor, std::string path)
    : descriptor_(std::move(descriptor)), path_(std::move(path)) {
  struct stat status {};
  if (::fstat(descriptor_.get(), &status) != 0) fail_with_errno(path_, "read");
  if (!S_ISREG(status.st_mode)) {
    fail("{}: is a {}, not a file", path_, S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
  }
  size_ = status.st_size;
}

void InputFile::read(std::int64_t offset, std::int64_t size, void* to) const {
  auto* next = static_cast<char*>(to);
  while (size > 0) {
    const ssize_t got = ::pread(descriptor_.get(), next, std::min<std::int64_t>(size, 1 << 30), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_with_errno(path_, "read");
    if (got == 0) fail("{}: the file shrank while it was being read; it had {} bytes", path_, size_);
    next += got;
    offset += got;
    size -= got;
  }
}

std::string NamedBytes::head(std::int64_t most) const {
  std::string bytes(memory_size(std::min(size, most)), '\0');
  source->read(0, std::ssize(bytes), bytes.data());
  return bytes;
}

NamedBytes open_bytes(const std::string& path) {
  const auto file = std::make_shared<InputFile>(path);
  return {path, file, file->size()};
}

NamedBytes borrow_bytes(std::string name, const void* data, std::size_t size) {
  return {std::move(name), std::make_shared<BorrowedBytes>(data), static_cast<std::int64_t>(size)};
}

NamedBytes copy_to_memory(const NamedBytes& bytes) {
  return {bytes.name, std::make_shared<OwnedBytes>(bytes), bytes.size};
}

std::string weights_path(const std::string& param_path, const std::string& stated) {
  if (!stated.empty()) return stated;
  const std::string_view suffix = ".param";
  return param_path.substr(0, param_path.size() - (param_path.ends_with(suffix) ? suffix.size() : 0)) +
         ".bin";
}

bool same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path first = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && first == fs::weakly_canonical(fs::absolute(b, error), error);
}

}  // namespace nnfold
