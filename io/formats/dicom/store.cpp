// DcmSCU hides why an association was rejected, and cannot be interrupted, so this uses the layer below it.
#include "io/formats/dicom/store.hpp"

#include <dcmtk/dcmnet/dcmlayer.h>
#include <dcmtk/dcmnet/dcmtrans.h>
#include <dcmtk/dcmnet/dimse.h>
#include <fcntl.h>
#include <netinet/tcp.h>

#include <functional>
#include <optional>

#include "io/fail.hpp"
#include "io/formats/dicom/data_set.hpp"
#include "io/formats/dicom/toolkit.hpp"
#include "io/system/descriptor.hpp"
#include "io/text/text.hpp"

namespace tactus::io::dicom {
namespace {

/// Large values stay on the disk, and are sent from there in pieces.
DcmDataset* load_storable(DcmFileFormat& file, const std::filesystem::path& path) {
  prepare_toolkit();
  if (const OFCondition read = file.loadFile(path.c_str()); read.bad()) fail_as_damaged(path, read.text());
  for (const DcmTagKey& tag : {DCM_SOPClassUID, DCM_SOPInstanceUID}) {
    const std::size_t length = DataSet{{file.getDataset()}}.text(tag).size();
    if (length == 0 || length > DIC_UI_LEN) fail_as_damaged(path, "its SOP Class or Instance UID is invalid");
  }
  if (file.getDataset()->tagExists(DCM_BitsStored) && !file.getDataset()->tagExists(DCM_PixelData))
    fail_as_damaged(path, "it ends before its pixels");
  return file.getDataset();
}

/// The statuses are those of PS3.4 B.2.3 and PS3.7 C.
Receipt receipt_for(unsigned status, const std::unique_ptr<DcmDataset>& detail) {
  const std::string comment = detail ? DataSet{{detail.get()}}.text(DCM_ErrorComment) : "";
  const auto say = [&](StoreResult result, const char* text) {
    return Receipt{result, fmt::format("the PACS {} (status {:04X})", text, status), comment};
  };
  if (status == 0) return {};
  if (DICOM_WARNING_STATUS(status))
    return say(StoreResult::kConfirmed, "has stored it, with changes or doubts");
  if (status >> 8 == 0xA7 || status == 0x0213)  // Orthanc also answers so to a flawed file
    return say(StoreResult::kDeferred, "is out of resources, or cannot store it");
  if (status >> 8 == 0xA9) return say(StoreResult::kRefused, "finds that it does not match its SOP class");
  if (status == 0x0111) return say(StoreResult::kRefused, "holds an image with its UID already");
  return say(StoreResult::kRefused,
             status >> 12 == 0xC ? "cannot understand it" : "has failed to process it");
}

}  // namespace

struct StoreClient::Association final : DcmTransportLayer {
  using Kind = std::pair<std::string, std::string>;  ///< a SOP class and a transfer syntax

  Association(const Peer& to, std::stop_token until, Kind of)
      : peer(to), stop(std::move(until)), kind(std::move(of)) {
    prepare_toolkit();
    dcmConnectionTimeout.set(3);  // The timeout is short, since connecting cannot be interrupted.
    T_ASC_Parameters* asked = nullptr;
    if (ASC_initializeNetwork(NET_REQUESTOR, 0, peer.timeout_seconds, &network).bad() ||
        ASC_createAssociationParameters(&asked, ASC_DEFAULTMAXPDU).bad())
      throw std::bad_alloc();
    ASC_setTransportLayer(network, this, 0);
    ASC_setAPTitles(asked, peer.calling_ae.c_str(), peer.called_ae.c_str(), nullptr);
    ASC_setPresentationAddresses(asked, "localhost", fmt::format("{}:{}", peer.host, peer.port).c_str());
    const char* syntaxes[] = {kind.second.c_str(), UID_LittleEndianImplicitTransferSyntax};
    const int count = kind.second == UID_LittleEndianExplicitTransferSyntax ? 2 : 1;
    ASC_addPresentationContext(asked, 1, kind.first.c_str(), syntaxes, count);
    state =
        ASC_requestAssociation(network, asked, &link, nullptr, nullptr, DUL_NOBLOCK, peer.timeout_seconds);
  }

  ~Association() override {
    if (state.good()) ASC_releaseAssociation(link);
    ASC_destroyAssociation(&link);
    ASC_dropNetwork(&network);
  }

  DcmTransportConnection* createConnection(DcmNativeSocketType own, OFBool /*is_secure*/) override {
    auto* connection = new DcmTCPConnection(own);
    const timeval limit{peer.timeout_seconds, 0};
    for (const int way : {SO_RCVTIMEO, SO_SNDTIMEO}) setsockopt(own, SOL_SOCKET, way, &limit, sizeof(limit));
    const int on = 1;
    setsockopt(own, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    socket = Descriptor(fcntl(own, F_DUPFD_CLOEXEC, 0));  // DCMTK may close its own descriptor at any time.
    on_stop.emplace(stop, [this] { shutdown(socket.get(), SHUT_RDWR); });
    return connection;
  }

  std::optional<Receipt> obstacle() const {
    if (state.good() && ASC_countAcceptedPresentationContexts(link->params) > 0) return std::nullopt;
    if (state.good()) {
      return Receipt{StoreResult::kRefused,
                     fmt::format("the PACS does not accept {} in {}",
                                 dcmFindNameOfUID(kind.first.c_str(), "this SOP class"),
                                 DcmXfer(kind.second.c_str()).getXferName())};
    }
    std::string what = socket.is_open() ? "has broken off or stalled" : "cannot be reached";
    OFString cause = state.text();
    if (state == DUL_READTIMEOUT || state == DIMSE_NODATAAVAILABLE)
      what = fmt::format("has not answered for {} s", peer.timeout_seconds);
    if (T_ASC_RejectParameters rejection; state == DUL_ASSOCIATIONREJECTED) {
      ASC_getRejectParameters(link->params, &rejection);
      ASC_printRejectParameters(cause, &rejection);
      what = fmt::format("has rejected the association of {:?} with {:?}", peer.calling_ae, peer.called_ae);
    }
    const std::vector<std::string_view> lines = split(cause, "\n");
    return Receipt{StoreResult::kUnavailable, fmt::format("the PACS {} ({})", what, fmt::join(lines, "; "))};
  }

  const Peer& peer;
  const std::stop_token stop;
  const Kind kind;
  T_ASC_Network* network = nullptr;
  T_ASC_Association* link = nullptr;
  OFCondition state;
  Descriptor socket;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
};

std::pair<std::string, std::string> identify(const std::filesystem::path& file) {
  DcmFileFormat content;
  const DataSet attributes{{load_storable(content, file)}};
  return {attributes.text(DCM_SOPInstanceUID), attributes.text(DCM_PatientID)};
}

StoreClient::StoreClient(Peer peer, std::stop_token stop) : peer_(std::move(peer)), stop_(std::move(stop)) {}
StoreClient::~StoreClient() = default;

Receipt StoreClient::echo() {
  Association own(peer_, stop_, {UID_VerificationSOPClass, UID_LittleEndianImplicitTransferSyntax});
  if (const auto obstacle = own.obstacle()) return *obstacle;
  DIC_US status = 0;
  DcmDataset* detail = nullptr;
  own.state = DIMSE_echoUser(own.link, 1, DIMSE_NONBLOCKING, peer_.timeout_seconds, &status, &detail);
  return own.obstacle().value_or(receipt_for(status, std::unique_ptr<DcmDataset>(detail)));
}

Receipt StoreClient::store(const std::filesystem::path& file) {
  DcmFileFormat content;
  DcmDataset* data = load_storable(content, file);
  const DataSet attributes{{data}};
  const DcmXfer stored(data->getOriginalXfer());
  const char* syntax = stored.isEncapsulated() ? stored.getXferID() : UID_LittleEndianExplicitTransferSyntax;
  const Association::Kind kind{attributes.text(DCM_SOPClassUID), syntax};
  if (open_ && (open_->state.bad() || open_->kind != kind)) open_.reset();
  if (!open_) open_ = std::make_unique<Association>(peer_, stop_, kind);
  if (const auto obstacle = open_->obstacle()) return *obstacle;
  T_DIMSE_C_StoreRQ request{};  // NOLINT(bugprone-invalid-enum-default-initialization): set below
  request.MessageID = open_->link->nextMsgID++;
  request.DataSetType = DIMSE_DATASET_PRESENT;
  kind.first.copy(request.AffectedSOPClassUID, DIC_UI_LEN);
  attributes.text(DCM_SOPInstanceUID).copy(request.AffectedSOPInstanceUID, DIC_UI_LEN);
  T_DIMSE_C_StoreRSP response{};  // NOLINT(bugprone-invalid-enum-default-initialization): DCMTK fills it
  DcmDataset* detail = nullptr;
  open_->state = DIMSE_storeUser(open_->link, 1, &request, nullptr, data, nullptr, nullptr, DIMSE_NONBLOCKING,
                                 peer_.timeout_seconds, &response, &detail);
  return open_->obstacle().value_or(receipt_for(response.DimseStatus, std::unique_ptr<DcmDataset>(detail)));
}

}  // namespace tactus::io::dicom
