// Where a new model goes. Until commit(), whatever was there before is untouched.
#pragma once

#include "format/bin_writer.h"
#include "format/publish.h"
#include "model/model.h"
#include "nnfold/nnfold.h"

namespace nnfold {

class Destination {
 public:
  virtual ~Destination() = default;
  virtual ByteSink& param() = 0;
  virtual ByteSink& bin() = 0;
  virtual void commit() = 0;

  // Writes both files, and returns a line for each tensor that had to stay fp32. The last call of `check`
  // sees the final files.
  std::vector<std::string> write(Model& model, WeightStorage storage, const Machine& machine,
                                 const Progress& progress, const ReadBack& check = {});
};

class BufferDestination : public Destination {
 public:
  explicit BufferDestination(ModelBuffers& output) : output_(output) {}
  ByteSink& param() override { return param_; }
  ByteSink& bin() override { return bin_; }
  void commit() override { output_ = std::move(staged_); }

 private:
  ModelBuffers& output_;
  ModelBuffers staged_;
  MemorySink<std::string> param_{"(new param)", staged_.param};
  MemorySink<std::vector<unsigned char>> bin_{"(new weights)", staged_.bin};
};

class FileDestination : public Destination {
 public:
  // Refuses paths that would leave the input model half replaced.
  FileDestination(const ModelSource& input, const std::string& param_path, const std::string& bin_path,
                  bool survive_kill);
  ByteSink& param() override { return param_; }
  ByteSink& bin() override { return bin_; }
  void commit() override;

 private:
  PublishOptions options_;
  PendingFile param_, bin_;
};

}  // namespace nnfold
