#pragma once

#include <cstring>
#include <vector>

#include "format/file.h"

namespace nnfold {

// A place to write a file's bytes in any order, from any thread, and to read them back.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void resize(std::int64_t size) = 0;
  virtual void write(std::int64_t offset, std::int64_t size, const void* from) = 0;
  [[nodiscard]] virtual NamedBytes read_back() const = 0;

  void assign(std::string_view bytes) {
    resize(std::ssize(bytes));
    write(0, std::ssize(bytes), bytes.data());
  }
};

// Writes into a std::string or a vector of bytes that the caller owns.
template <class Container>
class MemorySink : public ByteSink {
 public:
  MemorySink(std::string name, Container& bytes) : name_(std::move(name)), bytes_(bytes) {}

  void resize(std::int64_t size) override { bytes_.resize(memory_size(size)); }
  void write(std::int64_t offset, std::int64_t size, const void* from) override {
    if (size > 0) std::memcpy(bytes_.data() + offset, from, size);
  }
  [[nodiscard]] NamedBytes read_back() const override {
    return borrow_bytes(name_, bytes_.data(), bytes_.size());
  }

 private:
  std::string name_;
  Container& bytes_;
};

}  // namespace nnfold
