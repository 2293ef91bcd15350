#pragma once

#include <string>

#include "io/mrd/message.hpp"

namespace tactus::io {

/// Returns the message with only what is known to say nothing of the patient, which may be nothing. The lists
/// are in docs/formats/recordings.md. Throws an Error for a message that cannot be understood.
std::string without_patient_data(const mrd::Message& message);

}  // namespace tactus::io
