#include "kernels/user/signature.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace tactus {
namespace {

using Kind = KernelParameter::Kind;
using enum ElementType;

struct KnownType {
  std::string_view spelling;
  Kind kind;
  std::size_t bytes;
  std::optional<ElementType> element;
};

constexpr KnownType kKnownTypes[] = {
    {"bool", Kind::kUnsigned, 1, kUint8},    {"char", Kind::kSigned, 1, kUint8},
    {"signed char", Kind::kSigned, 1, {}},   {"unsigned char", Kind::kUnsigned, 1, kUint8},
    {"short", Kind::kSigned, 2, {}},         {"unsigned short", Kind::kUnsigned, 2, kUint16},
    {"int", Kind::kSigned, 4, kInt},         {"unsigned int", Kind::kUnsigned, 4, kInt},
    {"long", Kind::kSigned, 8, {}},          {"unsigned long", Kind::kUnsigned, 8, {}},
    {"long long", Kind::kSigned, 8, {}},     {"unsigned long long", Kind::kUnsigned, 8, {}},
    {"float", Kind::kReal, 4, kFloat},       {"double", Kind::kReal, 8, kDouble},
    {"float2", Kind::kUnknown, 8, kComplex},
};

const KnownType* find_type(std::string_view spelling) {
  const auto* found = std::ranges::find(kKnownTypes, spelling, &KnownType::spelling);
  return found == std::end(kKnownTypes) ? nullptr : found;
}

bool remove_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

/// The bracket that opens the list of parameters, and the commas between them.
std::vector<std::size_t> separators_of(const std::string& function) {
  std::vector<std::size_t> places;
  if (!function.ends_with(')')) return places;
  for (int depth = 0, at = static_cast<int>(function.size()) - 1; at >= 0; --at) {
    const char letter = function[at];
    depth += (letter == ')' || letter == '>' ? 1 : 0) - (letter == '(' || letter == '<' ? 1 : 0);
    if (depth == 0 || (depth == 1 && letter == ',')) places.insert(places.begin(), at);
    if (depth == 0) break;
  }
  return places;
}

}  // namespace

KernelParameter KernelParameter::spelled(std::string type) {
  KernelParameter parameter{.spelling = type};
  if (remove_suffix(type, "*")) {
    parameter.kind = Kind::kPointer;
    parameter.bytes = sizeof(void*);
    remove_suffix(type, " volatile");
    parameter.points_to_const = remove_suffix(type, " const");
    parameter.pointee = type;
  } else if (const KnownType* known = find_type(type)) {
    parameter.kind = known->kind;
    parameter.bytes = known->bytes;
  }
  return parameter;
}

bool KernelParameter::may_point_to(ElementType type) const {
  constexpr std::pair<std::string_view, ElementType> kVectors[] = {{"uchar", kUint8}, {"ushort", kUint16},
                                                                   {"int", kInt},     {"uint", kInt},
                                                                   {"float", kFloat}, {"double", kDouble}};
  if (const KnownType* known = find_type(pointee)) return known->element == type;
  if (pointee.ends_with("complex<float>")) return type == kComplex;
  if (pointee.ends_with("complex<double>") || pointee.starts_with("__half")) return false;
  for (const auto& [base, element] : kVectors) {
    if (pointee.size() == base.size() + 1 && pointee.starts_with(base) && std::isdigit(pointee.back()) != 0)
      return type == element || (element == kFloat && type == kComplex);
  }
  return true;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : symbol;
}

std::optional<std::vector<KernelParameter>> parameters_of(const std::string& function) {
  std::vector<std::size_t> places = separators_of(function);
  if (places.empty()) return std::nullopt;
  places.push_back(function.size() - 1);
  std::vector<KernelParameter> parameters;
  for (std::size_t index = 0; index + 1 < places.size(); ++index) {
    const std::size_t first = function.find_first_not_of(' ', places[index] + 1);
    if (first < places[index + 1])
      parameters.push_back(KernelParameter::spelled(function.substr(first, places[index + 1] - first)));
  }
  return parameters;
}

std::string bare_name(const std::string& function) {
  constexpr std::string_view kResultOfTemplate = "void ";
  const std::vector<std::size_t> places = separators_of(function);
  const std::string name = places.empty() ? function : function.substr(0, places.front());
  return name.starts_with(kResultOfTemplate) ? name.substr(kResultOfTemplate.size()) : name;
}

}  // namespace tactus
