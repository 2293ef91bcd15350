#include "io/ingest/ingest.hpp"

namespace tactus::io {

bool Ingest::assemble(KspaceFrame& frame) {
  while (!cine_.pop(frame, history_)) {
    if (!assembler_.pop(frame, history_)) {
      if (!is_over_) return false;
      cine_.flush();
      return cine_.pop(frame, history_);
    }
    if (normalizer_.take_reference(frame, history_) && cine_.passes(frame, history_, description())) break;
  }
  return true;
}

}  // namespace tactus::io
