// Output files that take their names only when they are complete. docs/formats.md says what is guaranteed.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/janitor.h"
#include "format/sink.h"

namespace nnfold {

// Has no name until it is published, where the file system allows that, so not even SIGKILL leaves litter.
// Elsewhere it has a hidden name, which with `survive_kill` a Janitor removes.
class PendingFile : public ByteSink {
 public:
  explicit PendingFile(const std::string& path, bool survive_kill = false);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() override;

  void resize(std::int64_t size) override;
  void write(std::int64_t offset, std::int64_t size, const void* from) override;
  [[nodiscard]] NamedBytes read_back() const override;

 private:
  friend class Publication;

  std::string path_;    // As the user wrote it.
  std::string target_;  // With symbolic links followed.
  std::string folder_, temporary_, backup_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
  bool named_ = false;  // It lies at temporary_.
  std::optional<Janitor> janitor_;
};

struct PublishOptions {
  bool sync = false;          // Reach the disk first: for when the files replace their own input.
  bool survive_kill = false;  // Rename in a child process, which finishes even if this one is killed.
};

// All files take their names, or none does.
void publish(std::span<PendingFile* const> files, const PublishOptions& options = {});

}  // namespace nnfold
