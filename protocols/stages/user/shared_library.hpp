#pragma once

#include <string>

#include "io/system/descriptor.hpp"

namespace tactus::protocols {

/// Whether an ELF file lacks its tables, which come last. Loaders take no length, and would crash.
bool is_cut_short(const std::string& elf);

/// Copies a library into memory, so that its file can be rebuilt while a scan uses it.
io::Descriptor copy_library(const std::string& bytes);

}  // namespace tactus::protocols
