"""Finds arrays that would give a plausible but wrong image. A frame is [readout, coil, sample]."""
from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import UsageError


def refuse_extreme_scale(frame: NDArray[Any]) -> None:
    """The program sums squares in single precision."""
    peak = float(np.max(np.abs(frame), initial=0, where=np.isfinite(frame)))
    if peak > 0 and not 1e-14 < peak < 1e14:
        raise UsageError(f"a frame of kspace peaks at {peak:.3g}; scale it to between 1e-14 and 1e14")


def refuse_uncentred(frame: NDArray[Any]) -> None:
    strength = np.nansum(np.abs(frame), axis=1)
    centre = strength[len(strength) // 2, strength.shape[1] // 2]
    if strength.argmax() == 0 and strength[0, 0] > 4 * centre:
        raise UsageError("Cartesian k-space must have its centre in the middle, but peaks at its first sample; apply "
                         "numpy.fft.fftshift to both axes")


def has_gaps_in_lines(sampled: NDArray[np.bool_]) -> bool:
    """Takes sampled[..., sample]. A few samples may be zero by chance, and a line's ends need not be sampled."""
    spanned = np.logical_or.accumulate(sampled, -1) & np.logical_or.accumulate(sampled[..., ::-1], -1)[..., ::-1]
    return bool(sampled.sum() < 0.95 * spanned.sum())
