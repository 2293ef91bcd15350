#include "protocols/stages/user/stage_readers.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "io/limits.hpp"

namespace tactus::protocols {
namespace {

constexpr std::array kMeasures{"width", "height", "depth", "size"};

/// "rows.width" is an array's name and a measure; "width" has an empty name. The measure is 4 if it is none.
std::pair<std::string, std::size_t> split_variable(const std::string& variable) {
  const std::size_t dot = variable.rfind('.');
  const std::string measure = dot == std::string::npos ? variable : variable.substr(dot + 1);
  return {dot == std::string::npos ? "" : variable.substr(0, dot),
          std::ranges::find(kMeasures, measure) - kMeasures.begin()};
}

double number_at(const Section& section, const std::string& key, double otherwise) {
  const DraftValue* value = section.find(key);
  if (value == nullptr) return otherwise;
  const std::vector<double> numbers = parse_numbers(value->text);
  if (numbers.size() != 1 || !std::isfinite(numbers.front())) value->refuse("`{}` takes a number", key);
  return numbers.front();
}

}  // namespace

Setting read_parameter(const Section& section) {
  constexpr double kWidest = 1e9;
  section.allow_only({"default", "min", "max", "whole", "unit", "meaning"});
  const std::string& name = section.name.text;
  if (!is_plain_word(name) || name.find('-') != std::string::npos || std::isdigit(name.front()) != 0 ||
      std::ranges::count(kMeasures, name) > 0 || name == "input" || name == "output")
    section.name.refuse(
        "a parameter cannot be named '{}'; use letters, digits and _, and no name that has a meaning already",
        name);
  const auto text = [&](const char* key) {
    return section.keys.contains(key) ? section.keys.at(key).text : "";
  };
  const DraftValue& value = section.require("default");
  const Numbers range{number_at(section, "min", -kWidest), number_at(section, "max", kWidest),
                      section.flag("whole")};
  Setting setting{name, value.text, {}, range.in(text("unit")), text("meaning")};
  value.blame([&] { return Settings({setting}); });
  return setting;
}

std::string StageReader::family_of(const std::string& name) const {
  return draft_.sections.contains(name) ? draft_.sections.at(name).family : name == "scan" ? "stage" : "";
}

Formula StageReader::formula(const Entry& entry, Need need) {
  Formula read(entry);
  for (const std::string& variable : read.variables()) {
    if (const auto [array, measure] = split_variable(variable); measure < kMeasures.size()) {
      if (array == "input") {
        section_.require("input");
      } else if (!array.empty()) {
        refer_to({array, entry.place}, PortReference::Use::kShape);
      }
    } else if (family_of(variable) == "parameter") {
      Need& known = parameters_.try_emplace(variable, need).first->second;
      known = std::min(known, need);
    } else if (!family_of(variable).empty()) {
      entry.refuse("'{0}' is a {1}, and a formula takes numbers, such as {0}.width", variable,
                   family_of(variable));
    } else {
      std::vector<std::string> names(kMeasures.begin(), kMeasures.end());
      names.insert(names.end(), {"input", "output"});
      for (const auto& [name, section] : draft_.sections) {
        if (name.find('-') != std::string::npos && entry.text.find(name + ".") != std::string::npos)
          entry.refuse("a formula takes the - in '{}' for a minus; name it with _", name);
        names.push_back(name);
      }
      entry.refuse(unknown_name_message("name", variable, names));
    }
  }
  return read;
}

std::vector<Formula> StageReader::axes(const std::string& key) {
  std::vector<Formula> formulas;
  const DraftValue* list = section_.find(key);
  if (list == nullptr) return formulas;
  for (const Entry& axis : list->as_list()) formulas.push_back(formula(axis, Need::kAtSetUp));
  if (formulas.empty() || formulas.size() > 3) list->refuse("`{}` takes one to three numbers", key);
  return formulas;
}

ArrayDeclaration StageReader::array() {
  ArrayDeclaration declared{std::nullopt, axes("shape"), {}};
  if (const DraftValue* type = section_.find("type"))
    declared.type =
        static_cast<ElementType>(choose(*type, "type", {kElementTypeNames.begin(), kElementTypeNames.end()}));
  stated_type_ = declared.type;
  if (const DraftValue* columns = section_.find("columns")) {
    for (const Entry& column : columns->as_list()) {
      if (!is_column_name(column.text))
        column.refuse("a column's name may have only letters, digits, _ and -");
      declared.columns.push_back(column.text);
    }
    if (declared.shape.empty())
      declared.shape.emplace_back(Entry{std::to_string(declared.columns.size()), columns->place});
  }
  return declared;
}

ProtocolStage StageReader::finish(const std::string& kind, Gives gives, decltype(StageKind::create) create,
                                  const std::string& input) {
  std::vector<Setting> settings;
  for (const auto& [name, need] : parameters_) {
    settings.push_back(read_parameter(draft_.sections.at(name)));
    settings.back().is_live = need == Need::kEachFrame;
  }
  const DraftValue* model = section_.find(input);
  if (model != nullptr && std::ranges::none_of(references_, [&](const PortReference& reference) {
        return reference.name.text == model->text;
      }))
    references_.insert(references_.begin(), {model->entry(), PortReference::Use::kShape});
  return {.name = section_.name.text,
          .kind = {.name = kind,
                   .input = PortType::kArray,
                   .output = PortType::kArray,
                   .create = std::move(create)},
          .settings = Settings(std::move(settings)),
          .header = section_.name,
          .input = model != nullptr ? model->entry() : Entry{},
          .references = references_,
          .gives = gives,
          .stated_type = stated_type_};
}

Scope::Scope(const StageContext& context, const Shape& own)
    : settings_(context.settings), shapes_{{"", own}, {"input", as_array(context.input).shape}} {
  for (const PortReference& reference : context.references)
    shapes_[reference.name.text] = context.ports.array(reference.name.text).shape;
}

double Scope::number(const Formula& formula) const {
  return formula.evaluate([&](const std::string& variable) -> double {
    if (settings_.knows(variable)) return *settings_.number(variable);
    const auto [array, measure] = split_variable(variable);
    const Shape& shape = shapes_.at(array);
    return measure < shape.size() ? shape[measure] : 1.0 * shape[0] * shape[1] * shape[2];
  });
}

std::int64_t Scope::whole_number(const Formula& formula, std::int64_t least, std::int64_t most) const {
  const double value = number(formula);
  if (value == std::floor(value) && value >= static_cast<double>(least) && value <= static_cast<double>(most))
    return static_cast<std::int64_t>(value);
  formula.entry().refuse("'{}' gives {}, but a whole number from {} to {} is needed here{}",
                         formula.entry().text, value, least, most,
                         value == std::floor(value) ? "" : "; use ceil() or floor()");
}

Shape Scope::shape(const std::vector<Formula>& axes) const {
  Shape shape{1, 1, 1};
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    shape[axis] = static_cast<int>(whole_number(axes[axis], 1, INT_MAX));
  return shape;
}

NamedArray model_of(const StageContext& context) {
  const NamedArray input = as_array(context.input);
  return input.data != nullptr
             ? input
             : NamedArray{{ElementType::kFloat, {context.scan.matrix_x, context.scan.matrix_y, 1}}};
}

NamedArray resolve(const ArrayDeclaration& declared, const StageContext& context) {
  const NamedArray model = model_of(context);
  NamedArray array{{declared.type.value_or(model.type), model.shape}, declared.columns};
  if (declared.shape.empty()) return array;
  array.shape = Scope(context, model.shape).shape(declared.shape);
  const Entry& place = declared.shape.front().entry();
  if (1.0 * array.shape[0] * array.shape[1] * array.shape[2] > io::kMaxVoxels)
    place.refuse("{} is above the limit of {} elements", describe(array), io::kMaxVoxels);
  if (!array.columns.empty() && array.shape != Shape{static_cast<int>(array.columns.size()), 1, 1})
    place.refuse("{} does not go with {} columns", describe(array), array.columns.size());
  return array;
}

}  // namespace tactus::protocols
