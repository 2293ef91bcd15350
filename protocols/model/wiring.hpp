#pragma once

#include "protocols/model/draft.hpp"
#include "protocols/model/protocol.hpp"

namespace tactus::protocols {

/// Gives `protocol` its outputs, the kind of scan that it takes, and of `stages` those that count, in the
/// order of their work. Refuses unknown names, circles, and types that do not fit.
void wire(const Draft& draft, std::map<std::string, ProtocolStage> stages, Protocol& protocol);

}  // namespace tactus::protocols
