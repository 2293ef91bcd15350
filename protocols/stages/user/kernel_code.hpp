#pragma once

#include "kernels/user/user_kernel.hpp"
#include "protocols/model/draft.hpp"

namespace tactus::protocols {

/// A kernel's files as they were when its protocol was loaded. Any thread may use it.
class KernelCode {
 public:
  /// Compiles source at once, so that its mistakes show before any scan.
  KernelCode(const DraftValue& file, const Entry& function, SourceFiles& files);

  /// Only source code tells its parameters before it is loaded.
  const std::optional<std::vector<KernelParameter>>& parameters() const { return image_.parameters; }
  std::unique_ptr<UserKernel> load(Stream& stream) const;

 private:
  Entry file_;
  std::string function_;
  std::optional<KernelSource> source_;
  std::optional<int> first_gpu_;
  KernelImage image_;  ///< is compiled for that GPU
};

}  // namespace tactus::protocols
