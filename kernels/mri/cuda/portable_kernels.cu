// The GPU's instances of the portable kernels.
#include "kernels/cuda/map.cuh"
#include "kernels/math/conjugate_gradient.hpp"
#include "kernels/mri/coil_map_kernels.hpp"
#include "kernels/mri/flow_kernels.hpp"
#include "kernels/mri/general_kernels.hpp"
#include "kernels/mri/image_kernels.hpp"
#include "kernels/mri/newton_kernels.hpp"
#include "kernels/mri/noise_kernels.hpp"
#include "kernels/mri/padded_fft.hpp"
#include "kernels/mri/partial_fourier_kernels.hpp"
#include "kernels/mri/prior_kernels.hpp"
#include "kernels/mri/reference_kernels.hpp"
#include "kernels/mri/sample_kernels.hpp"
#include "kernels/mri/signal_model.hpp"
#include "kernels/mri/slice_mixing.hpp"
#include "kernels/mri/split_coil_kernels.hpp"

namespace tactus {

TACTUS_GPU_MAP(PaddedFftTwiddles);
TACTUS_GPU_MAP(WindowCorrection);

TACTUS_GPU_MAP(CropAndCorrect);
TACTUS_GPU_MAP(BasisAsMatrices);
TACTUS_GPU_MAP(PlacePointSpread);
TACTUS_GPU_MAP(PadDerivative);
TACTUS_GPU_MAP(MultiplyByTransfer);
TACTUS_GPU_MAP(CropAdjointDerivative);
TACTUS_GPU_MAP(SortModesByCoil);

TACTUS_GPU_MAP(MixSlices);
TACTUS_GPU_MAP(EncodeMaps);
TACTUS_GPU_MAP(AdjoinEncodings);
TACTUS_GPU_MAP(JoinSegments);

TACTUS_GPU_MAP(MixCoils);
TACTUS_GPU_MAP(SetDelay);
TACTUS_GPU_MAP(DelayTrajectory);
TACTUS_GPU_MAP(WeighSamples);
TACTUS_GPU_MAP(SlideWindow);
TACTUS_GPU_MAP(RefineDensityWeights);
TACTUS_GPU_MAP(ApplyDensityWeights);
TACTUS_GPU_MAP(PlaceOnLattice);

TACTUS_GPU_MAP(SplitSpectrum);
TACTUS_GPU_MAP(ProjectOnPhase);
TACTUS_GPU_MAP(MergeSpectra);

TACTUS_GPU_MAP(ColdResidual);
TACTUS_GPU_REDUCE(CgMeasure<ColdProduct>);
TACTUS_GPU_MAP(WarmResidual);
TACTUS_GPU_MAP(RecoverMisfitGradient);
TACTUS_GPU_REDUCE(CgMeasure<WarmProduct>);
TACTUS_GPU_MAP(CgAdvance);
TACTUS_GPU_REDUCE(WatchScene);
TACTUS_GPU_REDUCE(ChooseDataScale);
TACTUS_GPU_MAP(SetFirstGuess);
TACTUS_GPU_MAP(AdvanceWindow);
TACTUS_GPU_REDUCE(MeasureNoise);

TACTUS_GPU_REDUCE(CompareSets);
TACTUS_GPU_MAP(SetUniformPhases);
TACTUS_GPU_MAP(WeighExponents);
TACTUS_GPU_MAP(RewrapExponents);

TACTUS_GPU_MAP(SumFlowMoments);
TACTUS_GPU_MAP(SolveFlow);
TACTUS_GPU_MAP(PredictFrames);
TACTUS_GPU_MAP(RecallLikePlaces);
TACTUS_GPU_MAP(WeighPrior);
TACTUS_GPU_MAP(AgeFrames);
TACTUS_GPU_MAP(ForgetEarlierFrames);

TACTUS_GPU_REDUCE(MeasureReference);
TACTUS_GPU_MAP(DivideReference);
TACTUS_GPU_MAP(TakeReferenceObject);

TACTUS_GPU_MAP(PlaceOwnUnknowns);
TACTUS_GPU_MAP(StoreCoilSums<WatchScene>);
TACTUS_GPU_MAP(StoreCoilSums<ChooseDataScale>);
TACTUS_GPU_MAP(StoreCoilSums<MeasureNoise>);
TACTUS_GPU_MAP(StoreCoilSums<MeasureReference>);
TACTUS_GPU_MAP(StoreCoilSums<CompareSets>);
TACTUS_GPU_MAP(StoreCoilSums<CombineCoils>);

TACTUS_GPU_MAP(CombineCoils);
TACTUS_GPU_MAP(NormalizeCoils);
TACTUS_GPU_MAP(TemporalMedian);
TACTUS_GPU_MAP(TakeMagnitude);
TACTUS_GPU_MAP(TakePhase);

}  // namespace tactus
