"""Gathers images into one array."""
from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Error
from .mrd import Image


def renumber_as_sets(images: list[Image]) -> int:
    """Counts the images that a protocol makes of all of a frame's echoes and sets from 0, and returns their number."""
    pairs = [(int(image.header["contrast"]), int(image.header["set"])) for image in images]
    numbers = {pair: number for number, pair in enumerate(sorted(set(pairs)))}
    for index, pair in enumerate(pairs):
        header = images[index].header.copy()
        header["contrast"], header["set"] = 0, numbers[pair]
        images[index] = replace(images[index], header=header)
    return len(numbers)


def gather(images: list[Image], counts: tuple[int | None, int, int, int], has_coils: bool = False) -> NDArray[Any]:
    """Returns [frame, slice, echo, set, y, x] of so many `counts`, and empties the list meanwhile to save memory.

    Coils come before y. A row with named columns becomes a record in place of y and x.
    """
    series = [tuple(int(image.header[name]) for name in ("slice", "contrast", "set")) for image in images]
    lengths = Counter(series)
    frames = counts[0] or max(lengths.values())
    for index in np.ndindex(*counts[1:]):
        if lengths[index] != frames:
            raise Error(f"slice {index[0]}, echo {index[1]}, set {index[2]} has given {lengths[index]} images for "
                        f"{frames} frames; leave out frames that are empty")
    first = images[0]
    coils = [max(int(image.header["channels"]) for image in images)] if has_coils else []
    movie = np.zeros((frames, *counts[1:], *coils, *first.pixels.shape[-2:]), first.pixels.dtype)
    while images:
        index, image = series.pop(), images.pop()
        lengths[index] -= 1
        # Slices may differ in their number of virtual coils.
        channels = slice(image.header["channels"]) if has_coils else ...
        movie[(lengths[index], *index, channels)] = image.pixels
    columns = first.attributes.get("Columns", "").split(",")
    if columns != [""] and first.pixels.shape == (1, len(columns)):
        return movie.view([(name, movie.dtype) for name in columns])[..., 0, 0]
    return movie
