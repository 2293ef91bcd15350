#include <algorithm>

#include "protocols/stages/user/stage_readers.hpp"

namespace tactus::protocols {
namespace {

constexpr int kMostPasses = 1'000'000;
/// Up to so many steps are recorded one by one, which spares each pass the device's test for the end.
constexpr int kMostUnrolledSteps = 4096;

struct LoopDeclaration {
  Formula count;
  std::optional<Entry> until;
};

class LoopStage final : public Stage {
 public:
  LoopStage(const StageContext& context, const LoopDeclaration& declared)
      : Stage(context),
        name_(context.name),
        declared_(declared),
        scope_(context, model_of(context).shape),
        body_(context.body),
        passes_(stream_, 1) {
    if (declared.until) {
      const NamedArray flag = context.ports.array(declared.until->text);
      if (flag.type != ElementType::kInt || flag.size() != 1)
        declared.until->refuse("'{}' is {}, but `until` takes 1 of int", declared.until->text,
                               describe(flag));
      until_ = static_cast<const int*>(flag.data);
    }
    holds_loop_ = std::ranges::any_of(body_, &StageStep::is_loop);
    calls_host_ = std::ranges::any_of(body_, &StageStep::calls_host);
    retune(context.settings);
    StageStep& step = add_step(name_, [this] { enqueue(); });
    step.run_yielding = [this] { run_yielding(); };
    step.calls_host = calls_host_;
    step.is_loop = true;
    output_ = NamedArray{};
  }

  void retune(const Settings& settings) override {
    scope_.retune(settings);
    count_ = static_cast<int>(scope_.whole_number(declared_.count, 0, kMostPasses));
    if (calls_host_ && !is_unrolled() && stream_.device().is_gpu()) {
      declared_.count.entry().refuse(
          "a GPU cannot call a host stage from a loop that has `until`, another loop, or more "
          "than {} steps in all",
          kMostUnrolledSteps);
    }
  }

  void report(Findings& findings) const override {
    if (until_ != nullptr) findings[name_ + "_passes"] = download(stream_, passes_).front();
  }

 private:
  bool is_unrolled() const {
    return count_ == 0 ||
           (until_ == nullptr && !holds_loop_ && count_ * std::ssize(body_) <= kMostUnrolledSteps);
  }

  void enqueue() {
    const auto pass = [this] {
      for (const StageStep& step : body_) step.enqueue();
    };
    if (!is_unrolled()) return stream_.repeat({count_, until_, passes_.data()}, pass);
    for (int index = 0; index < count_; ++index) pass();
  }

  void run_yielding() {
    if (count_ == 0) return;
    // The CPU stream's override would run the passes only afterwards, so this calls the base's.
    stream_.Stream::repeat({count_, until_, passes_.data()}, [this] {
      stream_.await_turn();
      for (StageStep& step : body_) run_in_gaps(stream_, step);
    });
  }

  std::string name_;
  LoopDeclaration declared_;
  Scope scope_;
  std::vector<StageStep> body_;
  Buffer<int> passes_;
  const int* until_ = nullptr;
  bool holds_loop_ = false;
  bool calls_host_ = false;
  int count_ = 0;
};

}  // namespace

ProtocolStage read_loop(StageReader reader) {
  const Section& section = reader.section();
  section.allow_only({"stages", "count", "until"});
  LoopDeclaration declared{reader.formula(section.require("count"), StageReader::Need::kEachFrame),
                           std::nullopt};
  if (const DraftValue* until = section.find("until"))
    reader.refer_to(declared.until.emplace(*until), PortReference::Use::kRead);
  ProtocolStage loop = reader.finish("loop", Gives::kNothing, [declared](const StageContext& context) {
    return std::make_unique<LoopStage>(context, declared);
  });
  for (const Entry& member : section.require("stages").as_list()) loop.body.push_back(member);
  if (loop.body.empty()) section.require("stages").refuse("a loop needs at least one stage");
  return loop;
}

}  // namespace tactus::protocols
