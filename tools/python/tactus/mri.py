"""Images from arrays of k-space."""
from __future__ import annotations

import math
from os import PathLike
from typing import Any, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import mrd
from .axes import Axes, lengths_mm, numbers
from .errors import UsageError
from .header import mri_header
from .kspace_checks import has_gaps_in_lines, refuse_extreme_scale, refuse_uncentred
from .layout import SERIES, lay_out
from .movie import gather, renumber_as_sets
from .program import Devices, Setting, replay, replay_options

_MOST_SAMPLES = 65535


def reconstruct(kspace: ArrayLike, trajectory: ArrayLike | None = None, *, axes: Axes | None = None,
                trajectory_axes: Axes | None = None, matrix: int | tuple[int, int] | None = None,
                field_of_view_mm: float | tuple[float, float] = 0.0, noise: ArrayLike | None = None,
                zeros_are_unsampled: bool | None = None, protocol: str | PathLike[str] | None = None,
                settings: Mapping[str, Setting] | None = None, devices: Devices = None, output_name: str | None = None,
                **more_settings: Setting) -> NDArray[Any]:
    """Returns the images of 2D MRI k-space, as [frame, y, x] or with whichever of the series' axes `kspace` has.

    axes: Names the axes of `kspace`, as in "frame coil readout sample" or "slice echo coil y x". It may be left out
        where the shapes allow only one reading.
    trajectory: [..., readout, sample, (x, y)], or kx + i ky. Without it, the k-space is Cartesian and centred.
    matrix: The image's size, or (x, y). Without it, the trajectory has to be in cycles per field of view.
    noise: Noise samples, with an axis of coils.
    zeros_are_unsampled: Whether Cartesian points that are zero in every coil are gaps. By default they are.
    output_name: Returns this further output of the protocol in place of the images.

    Other keywords are settings of the protocol. Raises Error or UsageError, and warns with Note.
    """
    given = {**(settings or {}), **more_settings}
    samples = numbers("kspace", kspace)
    if not np.iscomplexobj(samples):
        raise UsageError(f"kspace must be complex, but has the type {samples.dtype}; pass real + 1j * imaginary")
    names, data, positions = lay_out(samples, None if trajectory is None else numbers("trajectory", trajectory), axes,
                                     trajectory_axes)
    if data.shape[-1] > _MOST_SAMPLES:
        raise UsageError(f"a readout has {data.shape[-1]} samples, above the limit of {_MOST_SAMPLES}; reshape the "
                         "arrays into their readouts")
    for index in np.ndindex(data.shape[:4]):
        refuse_extreme_scale(data[index])
    sides_mm = lengths_mm("field_of_view_mm", field_of_view_mm)
    is_transposed = False
    if zeros_are_unsampled is not None:
        given["zeros_are_unsampled"] = bool(zeros_are_unsampled)
    zeros = str(given.get("zeros_are_unsampled")).lower()
    # The program judges the zeros of a single coil, so it has to see them as they are.
    has_gaps = zeros == "true" or (zeros != "false" and data.shape[-2] > 1)
    if protocol is None and _is_cartesian(positions, given) and has_gaps:
        # Only whole lines can take turns over the frames and calibrate each other.
        sampled = np.stack([data[end, end, end, end].any(axis=1) for end in (0, -1)])
        if has_gaps_in_lines(sampled) and not has_gaps_in_lines(sampled.swapaxes(1, 2)):
            data, sides_mm, is_transposed = data.swapaxes(-1, -3), sides_mm[::-1], True
    header = _header(data, positions, given.pop("matrix", matrix), sides_mm, given)
    noise_scans = [] if noise is None else _noise_messages(numbers("noise", noise), coils=data.shape[-2])
    images = replay(_messages(header, noise_scans, data, positions), replay_options(protocol, given, devices),
                    output_name)

    frames, slices, echoes, sets = data.shape[:4]
    kept = [name for name in names if name in SERIES]
    is_regrouped = str(given.get("spokes_per_frame") or "auto") != "auto"
    if is_regrouped and "frame" not in kept:
        kept.insert(0, "frame")
    if "Encodings" in images[0].attributes:
        echoes, sets = 1, renumber_as_sets(images)
        kept = [name for name in kept if name != "echo" and (name != "set" or sets > 1)]
    has_coils = output_name is None and any(key.split(".")[-1] == "output" and value == "coils"
                                            for key, value in given.items())
    movie = gather(images, (None if is_regrouped else frames, slices, echoes, sets), has_coils)
    movie = movie.swapaxes(-1, -2) if is_transposed else movie
    movie = movie.squeeze(tuple(place for place, name in enumerate(SERIES) if name not in kept))
    return np.moveaxis(movie, range(len(kept)), [kept.index(name) for name in SERIES if name in kept])


def _is_cartesian(trajectory: NDArray[Any] | None, settings: Mapping[str, Setting]) -> bool:
    return trajectory is None and settings.get("spoke_order") in (None, "stored", "none")


def _header(data: NDArray[Any], trajectory: NDArray[Any] | None, matrix: Any, field_of_view_mm: tuple[float, float],
            settings: dict[str, Setting]) -> str:
    """Adds the settings that a header cannot express."""
    frames, slices, echoes, sets, readouts, _, samples = data.shape
    matrix = None if isinstance(matrix, str) and matrix == "auto" else matrix
    is_cartesian = _is_cartesian(trajectory, settings)
    if matrix is not None and (np.shape(matrix) not in ((), (2,)) or np.asarray(matrix).dtype.kind not in "iu"
                               or np.min(matrix) < 1):
        raise UsageError(f"matrix must be a positive whole number or a pair (x, y) of them, not {matrix!r}")
    if is_cartesian:
        if np.ndim(matrix) > 0:
            raise UsageError("for Cartesian k-space, matrix is one number: the pixels along the image's longer side")
        refuse_uncentred(data[0, 0, 0, 0])
        settings["matrix"], matrix = matrix, (round(samples / _oversampling(settings)), readouts)
    elif matrix is None:
        if trajectory is None or settings.get("trajectory_units") not in (None, "auto", "cycles-per-fov"):
            raise UsageError("these settings do not tell the image's size; pass matrix")
        matrix = _matrix_of(trajectory)
        settings["trajectory_units"] = "cycles-per-fov"
    return mri_header(matrix, field_of_view_mm, trajectory="cartesian" if is_cartesian else "other", thickness_mm=0,
                      readouts=readouts, frames=frames, slices=slices, echoes=echoes, sets=sets,
                      zeros_are_unsampled=is_cartesian)


def _oversampling(settings: Mapping[str, Setting]) -> float:
    """Leaves it to the program to refuse a wrong value."""
    try:
        factor = float(str(settings.get("readout_oversampling")))
    except ValueError:
        return 1
    return factor if factor > 1 else 1


def _matrix_of(trajectory: NDArray[Any]) -> int:
    """Follows the rule for BART's files, whose trajectories are in cycles per field of view."""
    side = radius = 0.0
    for index in np.ndindex(trajectory.shape[:4]):
        points = np.nan_to_num(trajectory[index].astype(float), posinf=0, neginf=0)
        side, radius = max(side, np.abs(points).max()), max(radius, np.hypot(points[..., 0], points[..., 1]).max())
    reach = radius if radius < 1.1 * side else side
    matrix = 2 * math.ceil(reach - 0.005)
    # In those units, samples that lie further apart than 1 would fold the image along their own readout.
    step = np.nanmedian(np.linalg.norm(np.diff(trajectory[0, 0, 0, 0].astype(float), axis=1), axis=-1))
    if matrix <= 8 or step > 1.1:
        raise UsageError(f"the trajectory reaches {reach:.4g} in steps of {step:.3g}, so it is not in cycles per field "
                         "of view; pass matrix, and for units such as 1/m also field_of_view_mm")
    return matrix


def _noise_messages(noise: NDArray[Any], coils: int) -> list[bytes]:
    if coils > 1 and noise.shape.count(coils) != 1:
        raise UsageError(f"noise of the shape {noise.shape} must have exactly one axis of {coils} coils")
    rows = (np.moveaxis(noise, noise.shape.index(coils), 0) if coils > 1 else noise).reshape(coils, -1)
    return [mrd.noise_messages(piece[None])
            for piece in np.array_split(rows, math.ceil(rows.shape[1] / _MOST_SAMPLES), axis=1)]


def _messages(header: str, noise_scans: list[bytes], data: NDArray[Any],
              trajectory: NDArray[Any] | None) -> Iterator[bytes]:
    yield mrd.text_message(mrd.HEADER, header)
    yield from noise_scans
    if trajectory is not None:
        trajectory = np.broadcast_to(trajectory, data.shape[:4] + trajectory.shape[4:])
    for index in np.ndindex(data.shape[:4]):
        yield mrd.frame_messages(data[index], None if trajectory is None else trajectory[index], frame=index[0],
                                 slice_index=index[1], echo_index=index[2], set_index=index[3])
