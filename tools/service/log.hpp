#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace tactus::service {

/// Writes one JSON object a line to standard error. No caller waits: if the reader falls behind, the oldest
/// lines are lost. Keep patient data, and the names that clients give to scans, out of it.
class Log {
 public:
  using Value = std::variant<std::string, std::int64_t, double>;
  using Fields = std::initializer_list<std::pair<const char*, Value>>;

  Log();
  ~Log();

  void info(std::string_view event, Fields fields = {}) const { write("info", event, fields); }
  void warning(std::string_view event, Fields fields = {}) const { write("warning", event, fields); }
  void error(std::string_view event, Fields fields = {}) const { write("error", event, fields); }

 private:
  struct Sink;
  void write(const char* level, std::string_view event, Fields fields) const;

  std::unique_ptr<Sink> sink_;
};

}  // namespace tactus::service
