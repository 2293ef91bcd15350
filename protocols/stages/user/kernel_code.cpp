#include "protocols/stages/user/kernel_code.hpp"

#include "io/fail.hpp"
#include "io/text/text.hpp"
#include "protocols/stages/user/elf_file.hpp"

namespace tactus::protocols {
namespace {

namespace fs = std::filesystem;

std::string without_byte_order_mark(const std::string& text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// The compiler gets the headers from memory, so that it sees the files whose changes are watched.
void add_headers(const std::string& text, const fs::path& folder, KernelSource& source, SourceFiles& files) {
  for (const std::string_view line : io::split(text, "\n")) {
    if (!line.starts_with('#') || !io::trimmed(line.substr(1)).starts_with("include")) continue;
    const std::vector<std::string_view> words = io::split(line, "\"");
    if (std::error_code missing; words.size() < 2 || !fs::exists(folder / words[1], missing)) continue;
    const fs::path path = folder / words[1];
    const std::string content = without_byte_order_mark(files.read_code(path));
    const auto [header, is_new] = source.headers.try_emplace(std::string(words[1]), content);
    if (header->second != content)
      io::fail_in(path, "is included by the same name as another header; rename one");
    if (is_new) add_headers(content, path.parent_path(), source, files);
  }
}

bool is_ptx(const std::string& text) {
  return text.find(".version") != std::string::npos && text.find(".target") != std::string::npos &&
         text.find(".entry") != std::string::npos;
}

void check_cubin(const std::string& bytes, const fs::path& path) {
  if (is_cut_short(bytes)) io::fail_in(path, "is cut short; compile it again");
  Elf64_Ehdr header{};
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.e_machine != EM_CUDA)
    io::fail_in(path, "is no cubin; make one with nvcc -cubin, or use kind = \"host\"");
}

}  // namespace

KernelCode::KernelCode(const DraftValue& file, const Entry& function, SourceFiles& files)
    : file_(file.entry()), function_(function.text) {
  file_.blame([&] {
    const fs::path path = file.folder / file.text;
    image_ = {without_byte_order_mark(files.read_code(path)), function_};
    if (image_.bytes.starts_with(ELFMAG)) return check_cubin(image_.bytes, path);
    if (is_ptx(image_.bytes)) return;
    source_ = {path, image_.bytes, {}};
    add_headers(image_.bytes, path.parent_path(), *source_, files);
    if constexpr (kHasCuda) {
      if (const std::vector<Device> gpus = usable_gpus(); !gpus.empty()) first_gpu_ = gpus.front().cuda_index;
      image_ = cuda::compile_kernel(*source_, function_, first_gpu_);
    }
  });
}

std::unique_ptr<UserKernel> KernelCode::load([[maybe_unused]] Stream& stream) const {
  return file_.blame([&]() -> std::unique_ptr<UserKernel> {
    if constexpr (kHasCuda) {
      const std::optional<int> gpu = stream.device().cuda_index;
      return cuda::load_kernel(
          stream, source_ && gpu != first_gpu_ ? cuda::compile_kernel(*source_, function_, gpu) : image_);
    }
    return nullptr;
  });
}

}  // namespace tactus::protocols
