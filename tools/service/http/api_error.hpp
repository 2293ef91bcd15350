#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "kernels/error.hpp"

namespace tactus::service {

enum class Status {
  kOk = 200,
  kCreated = 201,
  kAccepted = 202,
  kNoContent = 204,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kConflict = 409,
  kLengthRequired = 411,
  kTooLarge = 413,
  kWrongType = 415,
  kTooMany = 429,
  kFailed = 500,
  kUnavailable = 503,
  kStorageFull = 507,
};

/// An Error with the status that a client gets for it. A UsageError gets 400, and any other 500.
class ApiError : public Error {
 public:
  ApiError(Status status, const std::string& message) : Error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <class... Args>
[[noreturn]] void refuse(Status status, fmt::format_string<Args...> message, Args&&... args) {
  throw ApiError(status, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace tactus::service
