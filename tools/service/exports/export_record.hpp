// A result that is kept for a PACS, as it is stored and as clients see it. See docs/pacs.md.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/service/live_state.hpp"

namespace tactus::service {

enum class DeliveryState { kWaiting, kSent, kHeld, kRefused, kFailed };

inline constexpr std::array kDeliveryStateNames{"waiting", "sent", "held", "refused", "failed"};
inline const char* name_of(DeliveryState state) { return kDeliveryStateNames[static_cast<int>(state)]; }

/// Tells how far a result has come on its way to one destination.
struct Delivery {
  std::string destination;
  DeliveryState state = DeliveryState::kWaiting;
  int sent_files = 0;
  std::string text = {};     ///< why it is not sent, or a warning that came with a confirmation
  std::string comment = {};  ///< the PACS's own words, which may name the patient
};

struct ExportRecord {
  std::string id;         ///< a volume has its job's
  std::string kind = {};  ///< "scan" or "volume"; empty if the stored record cannot be read
  std::optional<ScanId> scan = {};
  std::string name = {};  ///< the client's label for the scan, which may tell who the patient is
  bool has_patient_id = false;
  std::string created = {};  ///< times are in ISO 8601
  std::string updated = {};
  int files = 0;  ///< 0 until they are made
  std::string note = {};
  std::vector<Delivery> deliveries = {};

  /// Returns null if there is none.
  Delivery* delivery_to(const std::string& destination);
  /// Whether nothing is owed to any destination, so that it may expire.
  bool is_settled() const;
  /// Names the export in logs and alarms, and so says nothing of the patient.
  std::string title() const;
};

Json describe_export(const ExportRecord& record);
std::string format_export(const ExportRecord& record);
/// Throws if it is damaged, or of a later version.
ExportRecord parse_export(std::string_view text);

}  // namespace tactus::service
