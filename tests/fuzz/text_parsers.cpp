// What people write: protocols, configurations, lists and names.
#include <algorithm>

#include "fuzz/parsers.hpp"
#include "fuzz/properties.hpp"
#include "io/detector/calibration_file.hpp"
#include "io/net/address.hpp"
#include "io/system/numbered_name.hpp"
#include "io/text/text.hpp"
#include "kernels/user/signature.hpp"
#include "protocols/model/protocol.hpp"
#include "protocols/stages/user/elf_file.hpp"
#include "tools/batch/batch.hpp"
#include "tools/machine/profile.hpp"
#include "tools/service/config.hpp"
#include "tools/service/jobs/job_record.hpp"
#include "tools/service/keys.hpp"

namespace tactus::fuzz {
namespace {

namespace fs = std::filesystem;

void check_defects(const fs::path& list) {
  const io::DefectMap map = io::read_defect_map(list, {8, 6});
  require(std::ssize(map.defects) == map.matrix.area(), "a defect map covers its detector");
}

void check_record(std::string_view text) {
  const std::string stored = service::format_record(service::parse_record(text));
  require(accepts([&] {
            require(service::format_record(service::parse_record(stored)) == stored,
                    "a job's record is kept");
          }),
          "a job's record can be read again");
}

void check_word(const std::string& word) {
  accepts([&] {
    if (const auto counter = io::find_counter(word))
      require(counter->gives(counter->with(12)), "a counter knows its own names");
  });
  if (const auto address = io::IpAddress::parse(word))
    require(io::IpAddress::parse(address->text())->bytes == address->bytes, "an address prints as itself");
  accepts([&] { io::AllowList({word}).allows({}); });
  io::is_local_endpoint(word);
  protocols::parse_numbers(word);
  accepts([&] { select_devices(word); });
  tools::Capability::of_feature(word);
  parameters_of(word);
  bare_name(word);
}

/// Sorting with less than this is undefined.
void check_order(std::span<const std::string_view> names) {
  for (const std::string_view a : names) {
    for (const std::string_view b : names) {
      if (!io::naturally_before(a, b)) continue;
      require(!io::naturally_before(b, a), "of two names, one comes first");
      for (const std::string_view c : names)
        require(io::naturally_before(a, c) || io::naturally_before(c, b), "names have one order");
    }
  }
}

}  // namespace

/// A protocol, one that it may extend, and a kernel's source.
bool take_protocol(std::string_view input, const fs::path& folder) {
  const auto parts = parts_of(input, 3);
  written(folder / "base.toml", parts[1]);
  written(folder / "code.cu", parts[2]);
  return accepts([&] {
    const protocols::Protocol protocol =
        protocols::load_protocol(written(folder / "p.toml", parts[0]), folder);
    require(!protocol.stages.empty() && !protocol.outputs.empty(), "a protocol has an output");
    protocol.source_options();
  });
}

bool take_texts(std::string_view input, const fs::path& folder) {
  constexpr std::size_t kMostWords = 6;
  std::vector<std::string_view> words = io::split(input, "\n");
  words.resize(std::min(words.size(), kMostWords));
  for (const std::string_view word : words) check_word(std::string(word));
  check_order(words);
  protocols::is_cut_short(std::string(input));
  const fs::path file = written(folder / "text", input);
  return any_accepts({[&] { check_defects(file); }, [&] { service::read_config(file); },
                      [&] { service::read_client_keys(file); }, [&] { check_record(input); },
                      [&] { tools::read_profile(file); }, [&] { tools::batch::read_batch(file); }});
}

}  // namespace tactus::fuzz
