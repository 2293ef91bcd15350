// tactus export: DICOM files to a PACS.
#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <map>

#include "io/formats/dicom/signature.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/pacs_peer.hpp"

namespace tactus::tools {
namespace {

namespace fs = std::filesystem;

/// Reads [AE@]HOST:PORT.
io::dicom::Peer peer_in(const Arguments& arguments) {
  constexpr int kMostPort = 65535;
  io::dicom::Peer peer;
  const std::string to = arguments.text("to");
  const std::size_t at = to.rfind('@');
  const std::string address = at == std::string::npos ? to : to.substr(at + 1);
  if (at != std::string::npos) peer.called_ae = to.substr(0, at);
  const std::size_t colon = address.rfind(':');
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), peer.port);
  if (error != std::errc() || end != port.data() + port.size() || peer.port < 1 || peer.port > kMostPort)
    throw UsageError("export needs --to AE@HOST:PORT, such as --to ARCHIVE@pacs.example.org:104");
  peer.host = address.substr(0, colon);
  peer.calling_ae = arguments.text("from", peer.calling_ae);
  peer.timeout_seconds = arguments.whole_number("timeout", peer.timeout_seconds, 1, 3600);
  check_peer(peer);
  return peer;
}

/// A file with DICOM's extension is taken in any case, so that a damaged one is not passed over.
void add_dicom_files(const fs::path& folder, std::vector<fs::path>& files) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(*entry);
  if (error) io::fail_in(folder, "cannot be read ({})", error.message());
  std::ranges::sort(entries, io::naturally_before, [](const fs::path& path) { return path.native(); });
  for (const fs::path& path : entries) {
    const std::string name = io::lower_case(path.filename().native());
    if (name.starts_with('.') || name == "dicomdir") continue;
    if (fs::is_directory(path, error)) {
      add_dicom_files(path, files);
    } else if (name.ends_with(".dcm") ||
               (fs::is_regular_file(path, error) && io::dicom::has_signature(io::InputFile(path)))) {
      files.push_back(path);
    } else {
      fmt::print(stderr, "note: {} is no DICOM file, and is not sent\n", io::printable(path.native()));
    }
  }
}

bool have_same_bytes(const fs::path& a, const fs::path& b) {
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  return std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

/// All files are checked before any is sent, so that bad input leaves no half of a series in the PACS.
std::vector<fs::path> files_to_export(const Arguments& arguments) {
  std::vector<fs::path> found;
  for (const std::string& operand : arguments.operands) {
    const std::size_t before = found.size();
    std::error_code told_below;
    if (fs::is_directory(operand, told_below)) {
      add_dicom_files(operand, found);
    } else {
      found.emplace_back(operand);
    }
    if (found.size() == before) io::fail_in(operand, "holds no DICOM file");
  }
  std::vector<fs::path> files;
  std::map<std::string, fs::path> by_uid;
  for (const fs::path& file : found) {
    if (!io::dicom::has_signature(io::InputFile(file)))
      io::fail_in(file, "is damaged, or no DICOM file; write results with -o NAME.dcm");
    const auto [instance_uid, patient_id] = io::dicom::identify(file);
    if (patient_id.empty() && !arguments.has("unidentified"))
      io::fail_in(file, "has no Patient ID, so a PACS would file it under nobody; --unidentified sends it");
    const auto [first, is_new] = by_uid.emplace(instance_uid, file);
    if (is_new) files.push_back(file);
    if (!is_new && !have_same_bytes(first->second, file)) {
      io::fail_in(file, "differs from {} but has its SOP Instance UID, so a PACS would keep only one",
                  first->second.string());
    }
  }
  return files;
}

std::string words_of(const io::dicom::Receipt& receipt) {
  return receipt.comment.empty() ? receipt.text : fmt::format("{}: {:?}", receipt.text, receipt.comment);
}

int export_files(const Arguments& arguments) {
  using io::dicom::StoreResult;
  if (arguments.operands.empty() != arguments.has("echo"))
    throw UsageError("export takes either DICOM files and folders, or --echo; see `tactus export --help`");
  io::dicom::StoreClient client(peer_in(arguments), {});
  const std::string to = arguments.text("to");
  if (arguments.has("echo")) {
    if (const auto receipt = client.echo(); receipt.result != StoreResult::kConfirmed)
      io::fail("{}: {}", to, words_of(receipt));
    fmt::print(stderr, "{} answers\n", to);
    return 0;
  }
  const std::vector<fs::path> files = files_to_export(arguments);
  std::size_t confirmed = 0;
  const auto count = [&] {
    return fmt::format("{} has confirmed {} of {} files", to, confirmed, files.size());
  };
  for (const fs::path& file : files) {
    const io::dicom::Receipt receipt = client.store(file);
    if (receipt.result == StoreResult::kUnavailable) io::fail("{}; then {}", count(), words_of(receipt));
    const bool is_stored = receipt.result == StoreResult::kConfirmed;
    confirmed += is_stored ? 1 : 0;
    if (receipt.text.empty()) continue;
    fmt::print(stderr, "{}: {}: {}\n", is_stored ? "warning" : "refused", io::printable(file.native()),
               words_of(receipt));
  }
  if (confirmed < files.size()) throw Error(count());
  fmt::print(stderr, "{}\n", count());
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "FILE|FOLDER... --to AE@HOST:PORT [OPTION]...",
          "Send DICOM files to a PACS by C-STORE.",
          {{"to", "AE@HOST:PORT", "The PACS. Without AE@, its title is taken as ANY-SCP."},
           {"from", "AE", "The title by which the PACS knows this sender. Default: TACTUS."},
           {"echo", "", "Send no files, and only test whether the PACS answers."},
           {"timeout", "SECONDS", "How long to wait for each answer. Default: 60."},
           {"unidentified", "", "Send files that have no Patient ID too."}},
          export_files};
}

}  // namespace tactus::tools
