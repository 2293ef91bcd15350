#pragma once

#include "kernels/user/user_kernel.hpp"
#include "protocols/model/draft.hpp"

namespace tactus::protocols {

/// A kernel's files as they were when its protocol was loaded. For any thread.
class KernelCode {
 public:
  /// Compiles source at once, so that its mistakes show before any scan.
  KernelCode(const DraftValue& file, const Entry& function, SourceFiles& files);

  /// Known before it is loaded only for source.
  const std::optional<std::vector<KernelParameter>>& parameters() const { return image_.parameters; }
  std::unique_ptr<UserKernel> load(Stream& stream) const;

 private:
  Entry file_;
  std::string function_;
  std::optional<KernelSource> source_;
  std::optional<int> first_gpu_;
  KernelImage image_;  ///< for that
};

}  // namespace tactus::protocols
