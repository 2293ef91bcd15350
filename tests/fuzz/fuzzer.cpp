// libFuzzer's entry. The environment's TACTUS_PARSER names the parser; scripts/fuzz runs this.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "fuzz/parsers.hpp"
#include "support/scratch_folder.hpp"

namespace tactus::fuzz {
namespace {

const Parser& chosen_parser() {
  const char* name = std::getenv("TACTUS_PARSER");
  const auto* parser = std::ranges::find(kParsers, name == nullptr ? "" : name, &Parser::name);
  if (parser != kParsers.end()) return *parser;
  std::fputs("TACTUS_PARSER names none of the parsers in tests/fuzz/parsers.hpp\n", stderr);
  std::_Exit(2);
}

}  // namespace
}  // namespace tactus::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const tactus::ScratchFolder folder;
  tactus::fuzz::chosen_parser().take({reinterpret_cast<const char*>(bytes), size}, folder.path());
  return 0;
}
