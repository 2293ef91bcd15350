"""Where the C-arm and the table were for an X-ray frame."""
from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class CArm:
    """Angles and distances are DICOM's: LAO and cranial are positive.

    orientation: The patient's directions that rows and columns run towards at angles of 0. "L,F" is the view from the
        detector with the head up.
    table_mm: The table's position towards the patient's left, back and head, from any origin.
    plane: Tells the two planes of a biplane system apart.
    """

    primary_deg: float | None = None
    secondary_deg: float | None = None
    source_to_detector_mm: float | None = None
    source_to_isocentre_mm: float | None = None
    orientation: Literal["L,F", "R,F", "L,H", "R,H", "F,L", "F,R", "H,L", "H,R"] | None = None
    table_mm: tuple[float, float, float] | None = None
    plane: Literal["A", "B"] = "A"

    def attributes(self) -> dict[str, object]:
        left, posterior, head = (None, None, None) if self.table_mm is None else self.table_mm
        stated = {"PositionerPrimaryAngle": self.primary_deg, "PositionerSecondaryAngle": self.secondary_deg,
                  "DistanceSourceToDetector": self.source_to_detector_mm,
                  "DistanceSourceToIsocenter": self.source_to_isocentre_mm, "DetectorOrientation": self.orientation,
                  "TableLeft": left, "TablePosterior": posterior, "TableHead": head, "DetectorPlane": self.plane}
        return {name: value for name, value in stated.items() if value is not None}
