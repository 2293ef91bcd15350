#include "protocols/host_stage.h"

#include <algorithm>
#include <cstring>
#include <future>

#include "protocols/stages/user/call.hpp"
#include "protocols/stages/user/elf_file.hpp"
#include "protocols/stages/user/host_process.hpp"
#include "sched/job.hpp"

namespace tactus::protocols {
namespace {

struct HostDeclaration {
  Call call;
  std::shared_ptr<const HostCode> code;
};

/// Stands for what a function keeps between the calls of a series.
struct HostState {
  explicit HostState(std::shared_ptr<HostProcess> its_process) : process(std::move(its_process)) {}
  HostState(const HostState&) = delete;
  HostState& operator=(const HostState&) = delete;
  ~HostState() { process->release(this); }

  std::shared_ptr<HostProcess> process;
};

/// The function works on copies of the arrays, in memory that is shared with its process. The frame waits.
class HostStage final : public CallStage {
 public:
  HostStage(const StageContext& context, std::shared_ptr<const HostDeclaration> declared)
      : CallStage(context, declared->call),
        declared_(std::move(declared)),
        failure_(context.failure),
        process_(context.hosts.of(declared_->code)),
        arguments_(arrays_.size()) {
    process_->load();
    std::map<void*, Place> places = distinct_arrays();
    std::size_t bytes = sizeof(tactus_argument) * std::max<std::size_t>(1, arguments_.size());
    for (auto& [array, place] : places) {
      place.offset = (bytes + kAlignment - 1) / kAlignment * kAlignment;
      bytes = place.offset + place.bytes;
    }
    claimed_ = stream_.claim(stream_.device().is_gpu() ? 0 : bytes);
    shared_.emplace(bytes);
    for (const auto& [array, place] : places) plan_copies(array, place);
    mapped_ = process_->map(*shared_);
    for (std::size_t index = 0; index < arrays_.size(); ++index) {
      const DeviceArray& array = arrays_[index];
      if (array.data == nullptr) continue;
      const auto [width, height, depth] = array.shape;
      std::byte* data = mapped_ + places.at(array.data).offset;
      arguments_[index] = {static_cast<int>(array.type), width, height, depth, data, 0};
    }
    retune(context.settings);
    StageStep& step = add_step(context.name, [this] { enqueue(); });
    if (stream_.device().is_gpu()) step.run_yielding = [this] { run_beside_gpu(); };
    step.calls_host = true;
  }

  ~HostStage() override {
    try {
      stream_.synchronize();
    } catch (const std::exception&) {  // a device that has failed calls nothing any more
    }
    state_ = nullptr;
    process_->unmap(mapped_, shared_->bytes());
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
  static constexpr std::size_t kAlignment = 64;

  /// Where an array lies in the shared memory, which begins with the arguments.
  struct Place {
    std::size_t offset = 0;
    std::size_t bytes = 0;
    bool is_writable = false;
  };

  std::map<void*, Place> distinct_arrays() const {
    std::map<void*, Place> places;
    for (std::size_t index = 0; index < arrays_.size(); ++index) {
      if (arrays_[index].data == nullptr) continue;
      Place& place = places[arrays_[index].data];
      place.bytes = std::max(place.bytes, arrays_[index].bytes());
      place.is_writable |= declared_->call.arguments[index].is_writable;
    }
    return places;
  }

  void plan_copies(void* array, const Place& place) {
    // The shared copy of the output is still as the function left it.
    const bool is_read = array != as_array(output_).data;
    void* on_host = array;
    if (stream_.device().is_gpu()) {
      on_host = locked_.emplace_back(stream_, place.bytes).data();
      if (is_read) downloads_.push_back({on_host, array, place.bytes});
      if (place.is_writable) uploads_.push_back({array, on_host, place.bytes});
    }
    std::byte* shared = shared_->data() + place.offset;
    if (is_read) copies_in_.push_back({shared, on_host, place.bytes});
    if (place.is_writable) copies_out_.push_back({on_host, shared, place.bytes});
  }

  void enqueue() {
    for (const ByteCopy& copy : downloads_) stream_.copy(copy.to, copy.from, copy.bytes);
    stream_.call_host(&work_);
    for (const ByteCopy& copy : uploads_) stream_.copy(copy.to, copy.from, copy.bytes);
  }

  void run_beside_gpu() {
    stream_.copy_all_in_gaps(downloads_);
    call_function();
    stream_.copy_all_in_gaps(uploads_);
  }

  void call_function() {
    if (has_failed_) return;
    try {
      std::ranges::copy(std::as_bytes(std::span(arguments_)), shared_->data());
      for (const ByteCopy& copy : copies_in_) std::memcpy(copy.to, copy.from, copy.bytes);
      process_->call(state_.get(), reinterpret_cast<const tactus_argument*>(mapped_),
                     static_cast<int>(arguments_.size()));
      for (const ByteCopy& copy : copies_out_) std::memcpy(copy.to, copy.from, copy.bytes);
    } catch (const std::exception& error) {
      has_failed_ = true;
      failure_.note(error.what());
    }
  }

  std::shared_ptr<const HostDeclaration> declared_;
  StageFailure& failure_;
  std::shared_ptr<HostProcess> process_;
  std::shared_ptr<void> claimed_;
  std::optional<SharedMemory> shared_;
  std::byte* mapped_ = nullptr;  ///< is the shared memory's address in the other process
  std::vector<HostBuffer<std::byte>> locked_;
  std::vector<ByteCopy> downloads_;
  std::vector<ByteCopy> copies_in_;
  std::vector<ByteCopy> copies_out_;
  std::vector<ByteCopy> uploads_;
  std::vector<tactus_argument> arguments_;
  std::shared_ptr<HostState> state_ = std::make_shared<HostState>(process_);
  bool has_failed_ = false;
  Stream::Work work_ = [this] { call_function(); };
};

/// The copy in memory lets the user rebuild the file while a scan uses the library.
io::Descriptor copy_library(const std::string& bytes) {
  if (!bytes.starts_with(ELFMAG) || is_cut_short(bytes))
    throw Error("this is no whole shared library; build one with cc -shared -fPIC");
  return memory_file_of(bytes);
}

/// Without the service, a slow stage holds up nobody but the user, who can interrupt it.
std::optional<std::chrono::duration<double>> read_timeout(const Section& section, bool is_served) {
  constexpr std::chrono::seconds kUsual{10};
  constexpr double kLeastSeconds = 0.1;
  constexpr double kMostSeconds = 86400;
  const DraftValue* value = section.find("timeout_seconds");
  if (value == nullptr) return is_served ? std::optional(kUsual) : std::nullopt;
  const std::vector<double> seconds = parse_numbers(value->text);
  if (seconds.size() != 1 || !(seconds.front() >= kLeastSeconds && seconds.front() <= kMostSeconds))
    value->refuse("`timeout_seconds` takes a number from {} to {}", kLeastSeconds, kMostSeconds);
  return std::chrono::duration<double>(seconds.front());
}

/// A service does not wait for a slow library here, where nothing could end the wait. Its scans load it
/// again.
bool may_have_function(const std::shared_ptr<const HostCode>& code) {
  constexpr std::chrono::seconds kPatience{3};
  std::stop_source stop;
  auto found = std::async(std::launch::async, [&] { return HostProcess(code, stop.get_token()).load(); });
  if (code->is_served && found.wait_for(kPatience) == std::future_status::timeout) stop.request_stop();
  try {
    return found.get();
  } catch (const sched::Cancelled&) {
    return true;
  }
}

}  // namespace

ProtocolStage read_host(StageReader reader, SourceFiles& files) {
  const Call call(reader, {"timeout_seconds"});
  for (const Argument& argument : call.arguments) {
    if (argument.kind == Argument::Kind::kTexture)
      argument.written.refuse("a host stage takes no texture; pass the array");
  }
  const auto timeout = read_timeout(reader.section(), files.is_served());
  const auto code = std::make_shared<const HostCode>(HostCode{
      reader.section().name.text,
      call.code.blame([&] { return copy_library(files.read_code(call.code.folder / call.code.text)); }),
      call.function.text, timeout, files.is_served()});
  if (!call.code.blame([&] { return may_have_function(code); }))
    call.function.refuse(
        "{} has no function '{}'; name it with `function`, and in C++ declare it extern \"C\"",
        call.code.text, call.function.text);
  const auto declared = std::make_shared<const HostDeclaration>(HostDeclaration{call, code});
  ProtocolStage stage = call.finish(reader, "host", [declared](const StageContext& context) {
    return std::make_unique<HostStage>(context, declared);
  });
  stage.kind.host_code = code;
  return stage;
}

}  // namespace tactus::protocols
