"""A client of `tactus serve`: NumPy arrays in, images out. It needs NumPy and pyzmq; see docs/clients.md."""
from tactus.carm import CArm
from tactus.header import mri_header
from tactus.mrd import Image, Plane, Waveform

from .client import Client
from .connection import ServiceError
from .subscriber import Subscriber

__all__ = ["CArm", "Client", "Image", "Plane", "ServiceError", "Subscriber", "Waveform", "mri_header"]
