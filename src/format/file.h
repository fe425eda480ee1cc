// Reading files. They are read with pread and never mapped, so one that shrinks gives an error and not
// SIGBUS.
#pragma once

#include <string>
#include <utility>

#include "model/tensor.h"

namespace nnfold {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool is_open() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Throws Error with "path: cannot action: reason", the reason being errno's.
[[noreturn]] void fail_with_errno(const std::string& path, const char* action);

class InputFile : public ByteSource {
 public:
  explicit InputFile(const std::string& path);
  InputFile(Descriptor descriptor, std::string path);

  void read(std::int64_t offset, std::int64_t size, void* to) const override;
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  Descriptor descriptor_;
  std::string path_;
  std::int64_t size_ = 0;
};

// Bytes with a size, and a name for messages.
struct NamedBytes {
  std::string name;
  std::shared_ptr<const ByteSource> source;
  std::int64_t size = 0;

  [[nodiscard]] std::string head(std::int64_t most) const;
};

NamedBytes open_bytes(const std::string& path);
NamedBytes borrow_bytes(std::string name, const void* data, std::size_t size);
NamedBytes copy_to_memory(const NamedBytes& bytes);

// The stated path, if there is one; otherwise x.param gives x.bin.
std::string weights_path(const std::string& param_path, const std::string& stated = {});
bool same_file(const std::string& a, const std::string& b);

}  // namespace nnfold
