#include "format/foreign.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace nnfold {
namespace {

using std::string_view_literals::operator""sv;

std::string_view first_word_on(std::string_view text) {
  text = without_bom(text);
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
}

void refuse_placeholder(const std::string& name, std::string_view head) {
  if (head.starts_with("version https://git-lfs")) {
    fail("{}: is a Git LFS pointer, not the file itself; run 'git lfs pull'", name);
  }
  if (head.starts_with("PK\x03\x04")) {
    fail(
        "{}: is a zip archive, as pnnx IR weights and PyTorch models are; use the .ncnn.param and .ncnn.bin "
        "that pnnx writes",
        name);
  }
  if (first_word_on(head).starts_with("<!DOCTYPE") || first_word_on(head).starts_with("<html")) {
    fail("{}: is a web page; download the raw file", name);
  }
}

bool is_binary(std::string_view head) {
  return std::any_of(head.begin(), head.end(),
                     [](unsigned char c) { return c == 0xFF || (c < ' ' && std::isspace(c) == 0); });
}

}  // namespace

std::string_view without_bom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

void refuse_foreign_graph(const std::string& name, std::string_view head) {
  const std::string_view text = first_word_on(head);
  if (text.starts_with(kParamMagic)) return;
  refuse_placeholder(name, head);
  if (text.empty()) fail("{}: is empty", name);
  if (head.starts_with("\xDD\x85\x76\x00"sv)) {
    fail("{}: is a binary .param.bin, which has no names; pass the text .param that ncnn2mem made it from",
         name);
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") || head.starts_with("7\0"sv)) {
    fail("{}: is UTF-16 or UTF-32 text, which ncnn cannot read; save it as UTF-8", name);
  }
  // An ONNX model opens with protobuf field 1, its IR version, and a length-delimited field.
  if (name.ends_with(".onnx") ||
      (head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < 32 && (head[2] & 7) == 2)) {
    fail("{}: is an ONNX model; convert it to ncnn with pnnx first", name);
  }
  if (is_binary(head)) {
    fail("{}: is binary data, not a .param file; are the .param and the .bin swapped?", name);
  }
  if (std::isdigit(static_cast<unsigned char>(text[0])) != 0 &&
      text.find("Input") != std::string_view::npos) {
    fail("{}:1: lacks the magic number {}; it is in ncnn's format of before 2017, so convert the model again",
         name, kParamMagic);
  }
  fail("{}:1: is no ncnn .param file; it has to start with the magic number {}", name, kParamMagic);
}

void refuse_foreign_weights(const std::string& name, std::string_view head) {
  refuse_placeholder(name, head);
  if (first_word_on(head).starts_with(kParamMagic)) {
    fail("{}: is a .param file, not weights; are the .param and the .bin swapped?", name);
  }
  if (head.starts_with("\xDD\x85\x76\x00"sv)) fail("{}: is a binary .param.bin, not weights", name);
}

}  // namespace nnfold
