// What routes of all kinds are made of.
#pragma once

#include <charconv>

#include "tools/service/http/exchange.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::service::http {

/// What stands for {id} in a route's path.
using Id = const std::string&;

inline constexpr const char* kJson = "application/json";

inline Reply json_text_reply(const std::string& json, Status status = Status::kOk) {
  return {status, kJson, json + "\n"};
}

inline Reply json_reply(const Json& json, Status status = Status::kOk) {
  return json_text_reply(format_json(json), status);
}

template <class Number>
std::optional<Number> whole_number(const std::string& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

inline std::optional<std::uint64_t> query_number(const Request& request, const std::string& name) {
  if (!request.query.contains(name)) return std::nullopt;
  if (const auto number = whole_number<std::uint64_t>(request.query.at(name))) return number;
  refuse(Status::kBadRequest, "`{}` in the address must be a whole number from 0", name);
}

[[noreturn]] inline void refuse_unknown_scan() {
  refuse(Status::kNotFound, "there is no such scan; /api/v1/scans lists them");
}

inline ScanId scan_id(Id text) {
  if (const auto id = whole_number<ScanId>(text)) return *id;
  refuse_unknown_scan();
}

inline ImageChoice image_choice(const Request& request) {
  return {.series = query_number(request, "series"), .output = query_number(request, "output").value_or(0)};
}

/// Throws ApiError if the scan has no image of the series and the output that the request names.
inline LatestImage requested_image(const LiveState& live, ScanId id, const Request& request) {
  const std::optional<LatestImage> image = live.latest_image(id, image_choice(request));
  if (!image) refuse_unknown_scan();
  if (!image->message) refuse(Status::kConflict, "scan {} has no image", id);
  return *image;
}

}  // namespace tactus::service::http
