#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "protocols/stages/user/call.hpp"
#include "protocols/stages/user/kernel_code.hpp"

namespace tactus::protocols {
namespace {

using Kind = Argument::Kind;
using Type = KernelParameter::Kind;

struct KernelDeclaration {
  Call call;
  KernelCode code;
  std::vector<Formula> threads;
  std::vector<Formula> block;
  std::vector<Formula> grid;
  std::vector<Formula> shared_bytes;
};

[[noreturn]] void refuse_argument(const Call& call, std::size_t index, const KernelParameter& parameter,
                                  const std::string& given) {
  const Entry& written = call.arguments[index].written;
  written.refuse("argument {} of {} takes {}, but '{}' is {}", index + 1, call.function.text,
                 parameter.spelling, written.text, given);
}

/// Checks the arguments against the kernel's parameters, as far as that needs no scan.
void check_arguments(const Call& call, const std::vector<KernelParameter>& parameters) {
  if (parameters.size() != call.arguments.size()) {
    std::vector<std::string> types(parameters.size());
    std::ranges::transform(parameters, types.begin(), &KernelParameter::spelling);
    call.argument_list.refuse("{}({}) takes {} arguments, but `arguments` has {}", call.function.text,
                              fmt::join(types, ", "), types.size(), call.arguments.size());
  }
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Argument& argument = call.arguments[index];
    const KernelParameter& parameter = parameters[index];
    const auto require = [&](bool holds, const std::string& given) {
      if (!holds) refuse_argument(call, index, parameter, given);
    };
    const bool may_be_handle = parameter.kind == Type::kUnknown && parameter.bytes == sizeof(void*) &&
                               !parameter.spelling.starts_with("float");
    if (argument.kind == Kind::kTexture) {
      require(parameter.spelling == "unsigned long long" || may_be_handle, "a texture");
    } else if (argument.kind != Kind::kNumber) {
      require(parameter.kind == Type::kPointer || may_be_handle, "an array");
      require(argument.is_writable || parameter.points_to_const || parameter.kind != Type::kPointer,
              "only to be read; make the pointer const, or copy it to a buffer");
    } else if (parameter.kind == Type::kUnknown) {
      require(argument.stated_type.has_value(),
              "a number of no known type; state it, as in { int = \"width\" }");
      require(argument.stated_type->bytes == parameter.bytes, argument.stated_type->spelling);
    } else {
      require(parameter.kind != Type::kPointer, "a number");
    }
  }
}

/// Returns a number's bits as the kernel takes them. All GPUs' hosts are little-endian.
std::uint64_t bits_of(const Formula& number, const KernelParameter& type, const Scope& scope) {
  if (type.kind == Type::kReal) {
    const double value = scope.number(number);
    return type.bytes == sizeof(double) ? std::bit_cast<std::uint64_t>(value)
                                        : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  constexpr int kExactBits = 53;
  const bool is_signed = type.kind == Type::kSigned;
  const std::int64_t end = std::int64_t{1}
                           << (type.spelling == "bool"
                                   ? 1
                                   : std::min<int>(CHAR_BIT * type.bytes - (is_signed ? 1 : 0), kExactBits));
  return scope.whole_number(number, is_signed ? -end : 0, end - 1);
}

Shape usual_block(const Shape& threads, int most_threads) {
  Shape block = threads[2] > 1 ? Shape{32, 4, 2} : threads[1] > 1 ? Shape{32, 8, 1} : Shape{256, 1, 1};
  if (threads == Shape{1, 1, 1}) return threads;
  for (int axis = 2; axis >= 0; --axis) {
    while (block[axis] > 1 && block[0] * block[1] * block[2] > most_threads) block[axis] /= 2;
  }
  return block;
}

/// On the CPU, this stage only checks its declaration.
class KernelStage final : public CallStage {
 public:
  KernelStage(const StageContext& context, std::shared_ptr<const KernelDeclaration> declared)
      : CallStage(context, declared->call), declared_(std::move(declared)), values_(arrays_.size()) {
    if (stream_.device().is_gpu()) kernel_ = declared_->code.load(stream_);
    parameters_ = kernel_ ? kernel_->parameters() : declared_->code.parameters();
    if (parameters_) check_arguments(declared_->call, *parameters_);
    for (std::size_t index = 0; index < arrays_.size(); ++index) {
      if (arrays_[index].data != nullptr) values_[index] = pass_array(index);
    }
    plan_launch(kernel_ ? kernel_->limits() : LaunchLimits{});
    retune(context.settings);
    if (kernel_) add_step(context.name, [this] { launch(); }).has_unknown_kernel = true;
  }

  void retune(const Settings& settings) override {
    scope_.retune(settings);
    for (std::size_t index = 0; parameters_ && index < values_.size(); ++index) {
      const Argument& argument = declared_->call.arguments[index];
      const KernelParameter& parameter = (*parameters_)[index];
      if (argument.number)
        values_[index] = bits_of(
            *argument.number, parameter.kind == Type::kUnknown ? *argument.stated_type : parameter, scope_);
    }
  }

 private:
  void launch() {
    std::vector<void*> arguments;
    arguments.reserve(values_.size());
    for (std::uint64_t& value : values_) arguments.push_back(&value);
    for (const auto& texture : textures_) texture->refresh();
    declared_->call.function.blame([&] { kernel_->launch(launch_, arguments.data()); });
  }

  std::uint64_t pass_array(std::size_t index) {
    const Argument& argument = declared_->call.arguments[index];
    const DeviceArray& array = arrays_[index];
    if (argument.kind != Kind::kTexture) {
      if (parameters_ && !(*parameters_)[index].may_point_to(array.type))
        refuse_argument(declared_->call, index, (*parameters_)[index], describe(array));
      return reinterpret_cast<std::uintptr_t>(array.data);
    }
    const bool has_floats = array.type == ElementType::kFloat || array.type == ElementType::kComplex;
    if (array.type == ElementType::kDouble || (argument.sampling.is_linear && !has_floats))
      argument.written.refuse(
          "'{}' is {}, but a texture holds no doubles, and filters only float and complex", argument.array,
          describe(array));
    if constexpr (kHasCuda) {
      if (kernel_)
        return textures_
            .emplace_back(argument.written.blame(
                [&] { return cuda::create_texture(stream_, array, argument.sampling); }))
            ->handle();
    }
    return 0;
  }

  void plan_launch(const LaunchLimits& limits) {
    const KernelDeclaration& declared = *declared_;
    const Shape threads = declared.threads.empty() ? shape_ : scope_.shape(declared.threads);
    Shape& block = launch_.block =
        declared.block.empty() ? usual_block(threads, limits.block_threads) : scope_.shape(declared.block);
    for (int axis = 0; axis < 3; ++axis) launch_.grid[axis] = (threads[axis] - 1) / block[axis] + 1;
    if (!declared.grid.empty()) launch_.grid = scope_.shape(declared.grid);
    launch_.shared_bytes =
        declared.shared_bytes.empty()
            ? 0
            : static_cast<int>(scope_.whole_number(declared.shared_bytes.front(), 0, INT_MAX));

    const auto refuse = [&](const std::vector<Formula>& key, const std::string& cause) {
      (key.empty() ? declared.call.function : key.front().entry()).refuse(cause);
    };
    const auto fits = [](const Shape& shape, const Shape& most) {
      return std::ranges::equal(shape, most, std::less_equal());
    };
    if (!fits(block, limits.block) || block[0] * block[1] * block[2] > limits.block_threads) {
      refuse(declared.block,
             fmt::format("a block of {} is beyond the limit for this kernel, of {} threads and {}",
                         fmt::join(block, " x "), limits.block_threads, fmt::join(limits.block, " x ")));
    }
    if (!fits(launch_.grid, limits.grid)) {
      refuse(declared.grid.empty() ? declared.threads : declared.grid,
             fmt::format("a grid of {} blocks is beyond the limit of {}", fmt::join(launch_.grid, " x "),
                         fmt::join(limits.grid, " x ")));
    }
    if (launch_.shared_bytes > limits.shared_bytes)
      refuse(declared.shared_bytes,
             fmt::format("{} bytes of shared memory are beyond the limit for this kernel, of {}",
                         launch_.shared_bytes, limits.shared_bytes));
  }

  std::shared_ptr<const KernelDeclaration> declared_;
  std::unique_ptr<UserKernel> kernel_;
  std::optional<std::vector<KernelParameter>> parameters_;
  std::vector<std::unique_ptr<ArrayTexture>> textures_;
  std::vector<std::uint64_t> values_;
  UserLaunch launch_{};
};

}  // namespace

ProtocolStage read_kernel(StageReader reader, SourceFiles& files) {
  Call call(reader, {"threads", "block", "grid", "shared_bytes"});
  const Section& section = reader.section();
  if (section.keys.contains("threads") && section.keys.contains("grid"))
    section.keys.at("grid").refuse("`threads` and `grid` both size the launch; remove one");
  if (const DraftValue* shared = section.find("shared_bytes"); shared != nullptr && shared->is_list)
    shared->refuse("`shared_bytes` takes one number");
  KernelCode code(call.code, call.function, files);
  if (const auto& parameters = code.parameters()) {
    check_arguments(call, *parameters);
    for (std::size_t index = 0; index < parameters->size(); ++index)
      call.arguments[index].is_writable &= !(*parameters)[index].points_to_const;
  }
  const auto declared = std::make_shared<const KernelDeclaration>(
      KernelDeclaration{std::move(call), std::move(code), reader.axes("threads"), reader.axes("block"),
                        reader.axes("grid"), reader.axes("shared_bytes")});
  return declared->call.finish(reader, "kernel", [declared](const StageContext& context) {
    return std::make_unique<KernelStage>(context, declared);
  });
}

}  // namespace tactus::protocols
