#include "tools/batch/option_words.hpp"

namespace tactus::tools::batch {

io::Words take_option(io::Words& words, const std::string& name, char letter) {
  const std::string long_form = "--" + name;
  const std::string short_form{'-', letter};
  io::Words values;
  io::Words others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if ((*word == long_form || *word == short_form) && word + 1 != words.end()) {
      values.push_back(*++word);
    } else if (word->starts_with(long_form + "=")) {
      values.push_back(word->substr(long_form.size() + 1));
    } else if (word->starts_with(short_form)) {
      values.push_back(word->substr(short_form.size()));
    } else {
      others.push_back(*word);
    }
  }
  words = std::move(others);
  return values;
}

}  // namespace tactus::tools::batch
