#pragma once

#include <string>
#include <vector>

namespace tactus::tools {

/// Throws UsageError if writing `outputs` would replace one of `inputs`, or one another. Both files of a cfl
/// pair count, by whichever name the pair is given.
void refuse_clashing_paths(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs);

}  // namespace tactus::tools
