#include "io/text/json_flaw.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <vector>

namespace tactus::io {
namespace {

class FlawFinder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit FlawFinder(JsonLimits limits) : limits_(limits) {}

  const std::string& flaw() const { return flaw_; }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return descend(); }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(string_t& /*key*/) override {
    if (++keys_.back() > limits_.keys)
      flaw_ = fmt::format("a JSON object has more than {} keys", limits_.keys);
    return flaw_.empty();
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*error*/) override {
    flaw_ = fmt::format("this is not valid JSON in UTF-8, at byte {}", position);
    return false;
  }

 private:
  bool descend() {
    if (keys_.size() == limits_.depth)
      flaw_ = fmt::format("the JSON is nested more than {} deep", limits_.depth);
    keys_.push_back(0);
    return flaw_.empty();
  }

  bool ascend() {
    keys_.pop_back();
    return true;
  }

  JsonLimits limits_;
  std::vector<int> keys_;  // the number of keys in each open object or list
  std::string flaw_;
};

}  // namespace

std::string json_flaw(std::string_view text, JsonLimits limits) {
  FlawFinder finder(limits);
  nlohmann::json::sax_parse(text, &finder);
  return finder.flaw();
}

}  // namespace tactus::io
