// Numbers as ncnn reads them, and files under faults that need no tracer. tests/python has the rest.
#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <random>

#include "format/deferred_writes.h"
#include "format/param_value.h"
#include "test_model.h"

namespace nnfold::test {
namespace {

Param parsed_pair(std::string_view pair) { return take_param(pair); }

TEST(Format, ValuesKeepNcnnsQuirks) {
  const auto bits = [](float x) { return std::bit_cast<std::int32_t>(x); };
  EXPECT_EQ(parsed_pair("0=6").bits, 6);
  EXPECT_EQ(parsed_pair("0=6.0").bits, bits(6));
  EXPECT_EQ(parsed_pair("0=-1e39").bits, bits(-INFINITY));
  EXPECT_EQ(parsed_pair("0=4294967296.0").bits, 0);
  EXPECT_NEAR(std::bit_cast<float>(parsed_pair("0=0.000123456789").bits), 0.0346, 1e-4);
  EXPECT_EQ(parsed_pair("0=inf").kind, Param::Kind::String);
  EXPECT_THAT(parsed_pair("0=0,6.0").array, testing::ElementsAre(0, 6));
  EXPECT_THAT(parsed_pair("-23300=2,0,6.0").array, testing::ElementsAre(0, bits(6)));
  EXPECT_THAT(parsed_pair("0=5,").array, testing::ElementsAre(5));
}

TEST(Format, EveryFloatIsSpelledSoThatItReadsBack) {
  std::mt19937 random(1);
  std::vector<float> values{0.F, -0.F, INFINITY, -INFINITY, 1e-45F, 3.4028235e38F, 0.1F, 4294967296.F};
  while (values.size() < 5000) values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
  for (const float value : values) {
    if (std::isnan(value)) continue;
    Params params;
    params.set_real(0, value);
    params.set_reals(1, std::array{value, 1.F});
    const auto bits = std::bit_cast<std::int32_t>(value);
    ASSERT_EQ(parsed_pair(params.find(0)->spelling).bits, bits) << params.find(0)->spelling;
    ASSERT_THAT(parsed_pair(params.find(1)->spelling).array, testing::ElementsAre(bits, 0x3F800000));
  }
}

class FormatFiles : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const char* name) const { return (folder_ / name).string(); }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }

 private:
  std::filesystem::path folder_ = testing::TempDir() + fmt::format("nnfold-format-{}", ::getpid());
};

TEST_F(FormatFiles, AnInputThatShrinksIsAnError) {
  const std::string graph = param_text(
      "Input in 0 1 x 0=512\nInnerProduct fc 1 1 x a 0=512 2=262144\nBatchNorm bn 1 1 a y 0=512\n");
  ASSERT_TRUE(synthesize(ModelSource::memory(graph.data(), graph.size(), nullptr, 0), path("m.param")));
  OptimizeOptions options;
  options.progress = [&](const char*, double) { std::filesystem::resize_file(path("m.bin"), 100); };
  const Result result = optimize(ModelSource::files(path("m.param")), path("o.param"), "", options);
  EXPECT_EQ(result.status, Status::Failed);
  EXPECT_THAT(result.message, testing::HasSubstr("m.bin: the file shrank while it was being read"));
  EXPECT_EQ(file_count(), 2);
}

TEST(Format, AWindowIsWrittenOnceAndBeforeItIsRead) {
  constexpr int kWindow = 64, kWindows = 100;
  std::string file(std::size_t{kWindow} * kWindows - 10, '-');
  std::vector<std::atomic<int>> writes(kWindows);
  DeferredWrites windows(borrow_bytes("file", file.data(), file.size()), kWindow, [&](std::int64_t window) {
    if (++writes[window] == 1 && window == 50) fail("the disk is full");
    std::fill(file.begin() + window * kWindow,
              file.begin() + std::min<std::int64_t>(std::ssize(file), (window + 1) * kWindow), 'x');
  });
  const Machine machine = select_machine({}, 4);
  const auto read_all = [&] {
    parallel_ranges(machine, std::ssize(file), 100, [&](std::int64_t begin, std::int64_t end, int) {
      std::string bytes(end - begin, '?');
      windows.read(begin, end - begin, bytes.data());
      EXPECT_EQ(bytes, std::string(bytes.size(), 'x'));
    });
  };
  windows.write_now(machine, {}, [](std::int64_t window) { return window % 10 != 1; });
  EXPECT_EQ(std::count(file.begin(), file.end(), 'x'), 10 * kWindow);
  EXPECT_THROW(read_all(), Error);
  read_all();
  windows.write_now(machine, {}, [](std::int64_t) { return false; });
  for (int window = 0; window < kWindows; ++window) EXPECT_EQ(writes[window], window == 50 ? 2 : 1);
}

}  // namespace
}  // namespace nnfold::test
