#pragma once

#include <string>

namespace tactus::io {

/// Whose images these are, so that a DICOM output is filed with its input. The texts are as the source spells
/// them, and empty where it is silent.
struct Study {
  std::string character_set;  ///< the DICOM name of the other texts' character set
  std::string patient_name;
  std::string patient_id;
  std::string patient_birth_date;
  std::string patient_sex;
  std::string patient_position;
  std::string uid;
  std::string id;
  std::string date;
  std::string time;
  std::string description;
  std::string accession_number;
  std::string referring_physician;
  std::string frame_of_reference_uid;
  // These describe the input's own series. An output begins a new one, which is described after it.
  std::string series_description = {};
  std::string protocol_name = {};  ///< the protocol's name at the scanner
  std::string series_date = {};
  std::string series_time = {};
  /// All that a DICOM input says of its run, as an encoded data set from which a DICOM output starts.
  std::string dicom_attributes = {};
};

}  // namespace tactus::io
