#include "protocols/host_stage.h"

#include <fmt/core.h>

#include <cstring>

#include "protocols/user/call.hpp"
#include "protocols/user/shared_library.hpp"

namespace tactus::protocols {
namespace {

using HostFunction = int (*)(tactus_call*);

struct HostDeclaration {
  Call call;
  std::shared_ptr<const SharedLibrary> library;
  HostFunction function;
};

/// What a function keeps between its calls.
struct HostState {
  explicit HostState(std::shared_ptr<const SharedLibrary> code) : library(std::move(code)) {}
  HostState(const HostState&) = delete;
  HostState& operator=(const HostState&) = delete;
  ~HostState() {
    if (call.release != nullptr) call.release(call.state);
  }

  std::shared_ptr<const SharedLibrary> library;
  tactus_call call{};
};

/// Beside a GPU it works on copies, and the frame waits for it.
class HostStage final : public CallStage {
 public:
  HostStage(const StageContext& context, std::shared_ptr<const HostDeclaration> declared)
      : CallStage(context, declared->call),
        declared_(std::move(declared)),
        failure_(context.failure),
        arguments_(arrays_.size()) {
    std::map<const void*, void*> copies;
    for (std::size_t index = 0; index < arrays_.size(); ++index) {
      const DeviceArray& array = arrays_[index];
      if (array.data == nullptr) continue;
      const auto [copy, is_new] = copies.try_emplace(array.data, array.data);
      if (stream_.device().is_gpu()) {
        if (is_new) {
          copy->second = copies_.emplace_back(stream_, array.bytes()).data();
          downloads_.push_back({copy->second, array.data, array.bytes()});
        }
        if (declared_->call.arguments[index].is_writable)
          uploads_.push_back({array.data, copy->second, array.bytes()});
      }
      arguments_[index] = {
          static_cast<int>(array.type), array.shape[0], array.shape[1], array.shape[2], copy->second, 0};
    }
    retune(context.settings);
  }

  ~HostStage() override {
    try {
      stream_.synchronize();
    } catch (const std::exception&) {  // a device that has failed calls nothing any more
    }
  }

  std::vector<Step> steps() override {
    const auto enqueue = [this] {
      for (const ByteCopy& copy : downloads_) stream_.copy(copy.to, copy.from, copy.bytes);
      stream_.call_host(&work_);
      for (const ByteCopy& copy : uploads_) stream_.copy(copy.to, copy.from, copy.bytes);
    };
    const Stream::Work beside_gpu = [this] {
      stream_.copy_all_in_gaps(downloads_);
      work_();
      stream_.copy_all_in_gaps(uploads_);
    };
    return {{.name = name_,
             .enqueue = enqueue,
             .run_yielding = stream_.device().is_gpu() ? beside_gpu : nullptr,
             .calls_host = true}};
  }

  void retune(const Settings& settings) override {
    stream_.synchronize();  // earlier frames keep their numbers
    scope_.retune(settings);
    for (std::size_t index = 0; index < arguments_.size(); ++index) {
      if (const std::optional<Formula>& number = declared_->call.arguments[index].number)
        arguments_[index] = {TACTUS_NUMBER, 0, 0, 0, nullptr, scope_.number(*number)};
    }
  }

  std::any leave() override { return state_; }
  void resume(const std::any& left) override {
    // If it has the state already, an earlier frame may be using it.
    if (const auto& state = std::any_cast<const std::shared_ptr<HostState>&>(left); state != state_)
      state_ = state;
  }

 private:
  void call_function() {
    if (has_failed_) return;
    tactus_call& call = state_->call;
    call = {TACTUS_HOST_STAGE_VERSION,
            static_cast<int>(arguments_.size()),
            arguments_.data(),
            call.state,
            call.release,
            {}};
    const int status = declared_->function(&call);
    has_failed_ = status != 0;
    if (!has_failed_) return;
    const std::string message(call.message, strnlen(call.message, sizeof(call.message)));
    failure_.note(fmt::format("the host stage '{}' has failed: {}", name_,
                              message.empty() ? fmt::format("it returned {}", status) : message));
  }

  std::shared_ptr<const HostDeclaration> declared_;
  StageFailure& failure_;
  std::vector<HostBuffer<std::byte>> copies_;
  std::vector<ByteCopy> downloads_;
  std::vector<ByteCopy> uploads_;
  std::vector<tactus_argument> arguments_;
  std::shared_ptr<HostState> state_ = std::make_shared<HostState>(declared_->library);
  bool has_failed_ = false;
  Stream::Work work_ = [this] { call_function(); };
};

}  // namespace

ProtocolStage read_host(StageReader reader, SourceFiles& files) {
  const Call call(reader, {});
  for (const Argument& argument : call.arguments) {
    if (argument.kind == Argument::Kind::kTexture)
      argument.written.refuse("a host stage takes no texture; pass the array");
  }
  const auto library = call.code.blame([&] {
    return std::make_shared<const SharedLibrary>(files.read_code(call.code.folder / call.code.text));
  });
  const auto function = reinterpret_cast<HostFunction>(library->find(call.function.text));
  if (function == nullptr)
    call.function.refuse(
        fmt::format("{} has no function '{}'; name it with `function`, and in C++ declare it extern \"C\"",
                    call.code.text, call.function.text));
  const auto declared = std::make_shared<const HostDeclaration>(HostDeclaration{call, library, function});
  return call.finish(reader, "host", [declared](const StageContext& context) {
    return std::make_unique<HostStage>(context, declared);
  });
}

}  // namespace tactus::protocols
