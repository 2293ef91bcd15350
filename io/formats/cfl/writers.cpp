#include <utility>
#include <vector>

#include "io/fail.hpp"
#include "io/formats/cfl/cfl_file.hpp"
#include "io/formats/cfl/format.hpp"
#include "io/image_kinds.hpp"
#include "io/volume/slabs.hpp"

namespace tactus::io {
namespace {

class CflSink : public ImageSink {
 public:
  CflSink(const std::filesystem::path& path, const ImageShape& shape)
      : file_(path, {shape.width, shape.height, 1, shape.channels}), missing_(missing_value(shape.kind)) {}

  void write(const ImageView& image) override {
    if (image.kind == ImageKind::kComplex) return file_.append(image.label, std::as_bytes(image.pixels));
    const std::span<const float> values = shown_values(image, scratch_);
    widened_.resize(values.size());
    for (std::size_t i = 0; i < widened_.size(); ++i) widened_[i] = {values[i], 0};
    file_.append(image.label, std::as_bytes(std::span(widened_)));
  }

  void finish() override {
    file_.complete(missing_);
    file_.commit();
  }

 private:
  cfl::Writer file_;
  float missing_;
  std::vector<float> scratch_;
  std::vector<Complex> widened_;
};

class CflRawWriter : public RawWriter {
 public:
  CflRawWriter(std::filesystem::path path, int coils) : path_(std::move(path)), coils_(coils) {}

  void write_noise(const Kspace& /*noise*/) override {}

  void write(const KspaceFrame& frame) override {
    const Kspace& kspace = frame.kspace;
    const cfl::BlockShape shape{1, kspace.samples_per_readout, kspace.readouts(), coils_};
    if (!files_) files_ = std::make_unique<Files>(path_, shape);
    if (shape != files_->shape || kspace.coils != coils_) {
      fail_in(path_, "cfl cannot hold frames of different sizes; write an .h5 file");
    }

    block_.clear();
    for (int coil = 0; coil < coils_; ++coil) {
      for (int readout = 0; readout < kspace.readouts(); ++readout) {
        const Complex* first = &kspace.value(readout, coil, 0);
        block_.insert(block_.end(), first, first + kspace.samples_per_readout);
      }
    }
    files_->kspace.append(frame.label, std::as_bytes(std::span(block_)));

    block_.clear();
    for (const KPoint& k : kspace.trajectory) block_.insert(block_.end(), {{k.x, 0}, {k.y, 0}, {0, 0}});
    files_->trajectory.append(frame.label, std::as_bytes(std::span(block_)));
  }

  void finish() override {
    if (!files_) fail_in(path_, "is not written, as there are no frames");
    files_->trajectory.complete();
    files_->kspace.complete();
    files_->trajectory.commit();
    files_->kspace.commit();
    files_.reset();
  }

 private:
  struct Files {
    Files(const std::filesystem::path& path, const cfl::BlockShape& kspace_shape)
        : shape(kspace_shape),
          kspace(path, shape),
          trajectory(path.parent_path() / (path.stem().string() + "_traj.cfl"), {3, shape[1], shape[2], 1}) {}
    cfl::BlockShape shape;
    cfl::Writer kspace;
    cfl::Writer trajectory;
  };

  std::filesystem::path path_;
  int coils_;
  std::unique_ptr<Files> files_;  // The first frame tells the shape, so they are made with it.
  std::vector<Complex> block_;
};

}  // namespace

std::unique_ptr<ImageSink> create_cfl_sink(const std::filesystem::path& path, const ScanDescription& scan,
                                           const ImageShape& shape) {
  return with_whole_volumes(std::make_unique<CflSink>(path, shape), scan);
}

std::unique_ptr<RawWriter> create_cfl_raw_writer(const std::filesystem::path& path,
                                                 const ScanDescription& /*scan*/, int coils) {
  return std::make_unique<CflRawWriter>(path, coils);
}

}  // namespace tactus::io
