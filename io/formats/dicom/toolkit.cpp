#include "io/formats/dicom/toolkit.hpp"

#include <dcmtk/dcmdata/dctk.h>
#include <dcmtk/oflog/oflog.h>

#include "io/fail.hpp"

namespace tactus::io::dicom {

void prepare_toolkit() {
  static const bool has_dictionary = [] {
    OFLog::configure(OFLogger::OFF_LOG_LEVEL);
    for (OFGlobal<OFBool>* tolerance :
         {&dcmAcceptUnexpectedImplicitEncoding, &dcmConvertUndefinedLengthOBOWtoSQ,
          &dcmConvertVOILUTSequenceOWtoSQ, &dcmReplaceWrongDelimitationItem,
          &dcmIgnoreFileMetaInformationGroupLength, &dcmEnableUnknownVRConversion})
      tolerance->set(true);
    if (dcmDataDict.isDictionaryLoaded()) return true;
    const auto bundled = std::filesystem::canonical("/proc/self/exe").parent_path() / "../share/dicom.dic";
    const bool is_loaded = dcmDataDict.wrlock().loadDictionary(bundled.c_str());
    dcmDataDict.wrunlock();
    return is_loaded;
  }();
  if (!has_dictionary) fail("DCMTK's dicom.dic is missing; install DCMTK, or name the file in DCMDICTPATH");
}

}  // namespace tactus::io::dicom
