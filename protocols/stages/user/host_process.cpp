#include "protocols/stages/user/host_process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "io/fail.hpp"
#include "sched/job.hpp"
#include "sched/time.hpp"

namespace tactus::protocols {
namespace {

runner_message message_of(runner_request request) {
  runner_message message{};
  message.request = request;
  return message;
}

std::string text_of(const tactus_call& call) {
  return {call.message, strnlen(call.message, sizeof(call.message))};
}

std::string describe_end(int end) {
  if (end >= 0) return fmt::format("has exited with status {}", end);
  if (sigabbrev_np(-end) == nullptr) return fmt::format("was ended by signal {}", -end);
  return fmt::format("was ended by SIG{} ({})", sigabbrev_np(-end), sigdescr_np(-end));
}

/// A command holds these back until it can clean up, and may be waiting for the stage meanwhile.
bool is_interrupt_pending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) + sigismember(&pending, SIGTERM) + sigismember(&pending, SIGHUP) > 0;
}

/// How long a request may take once its scan is given up. A stage should still get to clean up.
sched::Duration grace_for(runner_request request) {
  return std::chrono::milliseconds(request == kRunnerRelease || request == kRunnerUnload ? 2000 : 200);
}

}  // namespace

HostProcess::HostProcess(std::shared_ptr<const HostCode> code, std::stop_token stop)
    : code_(std::move(code)), stop_(std::move(stop)), runner_(code_->library, code_->function) {}

bool HostProcess::load() {
  const std::lock_guard lock(mutex_);
  if (has_function_) return *has_function_;
  const runner_message answer = ask(message_of(kRunnerLoad));
  if (answer.status == kRunnerNoLibrary) io::fail("the library cannot be loaded: {}", text_of(answer.call));
  return has_function_.emplace(answer.status == kRunnerLoaded);
}

HostProcess::~HostProcess() {
  is_given_up_ = true;
  try {
    close();
  } catch (const std::exception&) {  // whoever cares has closed it
  }
}

std::byte* HostProcess::map(SharedMemory& memory) {
  runner_message request = message_of(kRunnerMap);
  request.bytes = memory.bytes();
  const std::lock_guard lock(mutex_);
  const runner_message answer = ask(request, memory.take_file().get());
  if (answer.status != 0) fail(kRunnerMap, "cannot get its arrays: ", io::describe_errno(answer.status));
  return static_cast<std::byte*>(answer.address);
}

void HostProcess::unmap(std::byte* address, std::size_t bytes) noexcept {
  runner_message request = message_of(kRunnerUnmap);
  request.address = address;
  request.bytes = bytes;
  const std::lock_guard lock(mutex_);
  try {
    ask(request);
  } catch (const std::exception&) {  // the next request tells
  }
}

void HostProcess::call(const void* series, const tactus_argument* arguments, int count) {
  const std::lock_guard lock(mutex_);
  if (has_function_ != true) fail(kRunnerCall, "has no function ", code_->function);
  State& state = states_[series];
  runner_message request = message_of(kRunnerCall);
  request.call = {TACTUS_HOST_STAGE_VERSION, count, arguments, state.data, state.release, {}};
  const runner_message answer = ask(request);
  state = {answer.call.state, answer.call.release};
  if (answer.status == 0) return;
  const std::string text = text_of(answer.call);
  fail(kRunnerCall, "has failed: ", text.empty() ? fmt::format("it returned {}", answer.status) : text);
}

void HostProcess::release(const void* series) noexcept {
  const std::lock_guard lock(mutex_);
  try {
    if (const auto held = states_.extract(series)) release_state(held.mapped());
  } catch (const std::exception&) {  // the next request tells
  }
}

void HostProcess::close() {
  const std::lock_guard lock(mutex_);
  if (is_closed_ || !has_function_.has_value()) return;
  for (const auto& [series, state] : std::exchange(states_, {})) release_state(state);
  ask(message_of(kRunnerUnload));
  is_closed_ = true;
}

void HostProcess::check() const {
  const std::lock_guard lock(fault_mutex_);
  if (fault_) std::rethrow_exception(fault_);
}

void HostProcess::release_state(const State& state) {
  if (state.release == nullptr) return;
  runner_message request = message_of(kRunnerRelease);
  request.call.state = state.data;
  request.call.release = state.release;
  ask(request);
}

runner_message HostProcess::ask(const runner_message& request, int file) {
  check();
  if (is_closed_) fail(request.request, "has been unloaded");
  try {
    runner_.send(request, file);
    return await_answer(request.request);
  } catch (const std::exception&) {
    runner_.dismiss();
    const std::lock_guard lock(fault_mutex_);
    fault_ = std::current_exception();
    throw;
  }
}

runner_message HostProcess::await_answer(runner_request request) {
  constexpr std::chrono::milliseconds kReviewInterval{20};
  constexpr sched::Duration kLongestInterval = 10 * kReviewInterval;  // or the program has been suspended
  for (sched::Duration waited{};;) {
    const sched::Time began = sched::Clock::now();
    const HostRunner::News news = runner_.listen(kReviewInterval);
    waited += std::min<sched::Duration>(sched::Clock::now() - began, kLongestInterval);
    if (news.answer) return *news.answer;
    if (news.end == 0 && request == kRunnerUnload) return {};
    if (news.end) fail(request, describe_end(*news.end));
    if (code_->timeout && waited >= *code_->timeout) {
      fail(request, fmt::format("has exceeded its time limit of {} s", code_->timeout->count()),
           "; if it needs longer, raise its `timeout_seconds`");
    }
    if (waited < grace_for(request)) continue;
    if (is_given_up_ || stop_.stop_requested()) throw sched::Cancelled();
    if (!code_->is_served && is_interrupt_pending()) fail(request, "was interrupted");
  }
}

void HostProcess::fail(runner_request request, std::string_view what, std::string_view more) const {
  const char* when = request == kRunnerLoad      ? " while its library was loaded"
                     : request == kRunnerRelease ? " in `release`"
                     : request == kRunnerUnload  ? " while its library was unloaded"
                                                 : "";
  io::fail("the host stage '{}' {}{}{}", code_->stage, what, when, more);
}

}  // namespace tactus::protocols
