// Telling whether the files that a task has read are still the same.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <set>

namespace tactus::tools::batch {

using InputFiles = std::set<std::filesystem::path>;

/// Tells when its contents were last written, by a time that programs can set.
std::int64_t modified_ns(const std::filesystem::path& file);
/// Tells when anything about it last changed, by a time that no program can set.
std::int64_t changed_ns(const std::filesystem::path& file);

/// A file that has changed since `read_ns` is described such that it never counts as unchanged.
nlohmann::ordered_json describe_inputs(const InputFiles& files, std::int64_t read_ns);

/// Tells whether the described files are unchanged, and then whether they include all of `list`. It reads
/// only those that have been touched.
bool are_unchanged(const nlohmann::ordered_json& described, const std::function<InputFiles()>& list);

}  // namespace tactus::tools::batch
