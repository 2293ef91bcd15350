"""Textured, noisy X-ray frames, and the files that hold them."""
from pathlib import Path

import h5py
import numpy as np
import pydicom
from PIL import Image

from raw_files import read_images, replay

SIDE = 192
Y, X = np.mgrid[:SIDE, :SIDE]


def blurred(image, sigma):
    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(len(image))] * 2))
    return np.fft.ifft2(np.fft.fft2(image) * np.exp(-2 * (np.pi * sigma * frequencies) ** 2)).real


def anatomy(seed=0, contrast=0.3):
    """About 1; its logarithm has a standard deviation of `contrast`."""
    texture = blurred(np.random.default_rng([7, seed]).normal(size=X.shape), 5)
    return np.exp(contrast * texture / texture.std())


def exchange(path, counts, flat=None, darks=None):
    with h5py.File(path, "w") as file:
        for name, frames in ("data", counts), ("data_white", flat), ("data_dark", darks):
            if frames is not None:
                file[f"exchange/{name}"] = np.clip(np.round(frames), 0, 65535).astype("u2")
    return path


def dicom(path, frames, bits=16, **fields):
    image = pydicom.Dataset()
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    image.is_little_endian, image.is_implicit_VR = True, False
    pixels = np.clip(np.round(frames), 0, 2**bits - 1).astype("u1" if bits == 8 else "<u2")
    image.update(dict(
        SOPClassUID=pydicom.uid.XRayAngiographicImageStorage, SOPInstanceUID=pydicom.uid.generate_uid(),
        StudyInstanceUID="2.25.1", SeriesInstanceUID="2.25.2", Modality="XA", NumberOfFrames=len(pixels), Rows=SIDE,
        Columns=SIDE, SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2", BitsAllocated=8 * pixels.itemsize,
        BitsStored=bits, HighBit=bits - 1, PixelRepresentation=0, PixelIntensityRelationship="LIN",
        PixelData=pixels.tobytes()) | fields)
    image.save_as(path, write_like_original=False)
    return path


def shown(path, *options):
    """The greys from 0 to 1, and which images are held."""
    images = replay(path, *options).reshape(-1, SIDE, SIDE) / 65535
    attributes = np.atleast_1d(read_images(path.parent / "images.h5", "attributes"))
    return images, [b"Held" in text for text in attributes]


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first, *rest = map(Image.fromarray, pixels if pixels.ndim == 3 else [pixels])
    first.save(path, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return path
