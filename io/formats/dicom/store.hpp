// Sends DICOM files to a PACS by C-STORE. See docs/pacs.md.
#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

namespace tactus::io::dicom {

struct Peer {
  std::string host;
  int port = 104;
  std::string called_ae = "ANY-SCP";
  std::string calling_ae = "TACTUS";
  int timeout_seconds = 60;  ///< This limits each answer, and each pause in a transfer.
};

/// A PACS refuses one file for good, or defers it. One that is unavailable would now take no file.
enum class StoreResult { kConfirmed, kRefused, kDeferred, kUnavailable };

struct Receipt {
  StoreResult result = StoreResult::kConfirmed;
  std::string text = {};     ///< the cause, or a warning that came with the confirmation
  std::string comment = {};  ///< the PACS's own words, which may name the patient
};

/// Throws an Error unless the file can be sent. Returns its SOP Instance UID and Patient ID.
std::pair<std::string, std::string> identify(const std::filesystem::path& file);

/// Keeps its association for as long as the files are of one kind. `stop` breaks off a transfer.
class StoreClient {
 public:
  StoreClient(Peer peer, std::stop_token stop);
  ~StoreClient();
  Receipt echo();
  Receipt store(const std::filesystem::path& file);

 private:
  struct Association;
  Peer peer_;
  std::stop_token stop_;
  std::unique_ptr<Association> open_;
};

}  // namespace tactus::io::dicom
