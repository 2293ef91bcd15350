"""Stripping leaves no free text in any element that it keeps."""
import re

from numpy.testing import assert_array_equal

import raw_files as raw


def parameter(kind, name, value):
    return f"<userParameter{kind}><name>{name}</name><name>Doe</name><value>{value}</value></userParameter{kind}>"


def test_only_numbers_and_known_words_are_left(tmp_path):
    header = raw.xml(
        "<version>Doe</version><measurementInformation><patientPosition>Doe</patientPosition></measurementInformation>"
        "<acquisitionSystemInformation><systemVendor>Doe's SIEMENS</systemVendor><systemModel>Doe</systemModel>"
        "</acquisitionSystemInformation><sequenceParameters><TR>2.5 Doe</TR><TE>Doe</TE>"
        "<diffusionDimension>Doe</diffusionDimension></sequenceParameters>"
        "<waveformInformation><waveformName>Doe</waveformName><waveformType>ecg</waveformType><userParameters>"
        f"{parameter('Long', 'TriggerChannel', '1 Doe')}</userParameters></waveformInformation>"
        "<waveformInformation><waveformName>Doe</waveformName><waveformType>Doe</waveformType></waveformInformation>"
    ).replace("</trajectory>", (
        "</trajectory><trajectoryDescription><identifier>Doe, radial</identifier>"
        f"{parameter('Long', 'Doe', 1)}{parameter('Double', 'Doe', 1)}{parameter('Long', 'rampUpTime', 120)}"
        "<comment>Doe</comment></trajectoryDescription><parallelImaging><calibrationMode>Doe</calibrationMode>"
        "<interleavingDimension>Doe</interleavingDimension><multiband><multiband_factor>1</multiband_factor>"
        "<calibration>Doe</calibration></multiband></parallelImaging>"))
    scan = raw.write_stream(tmp_path / "scan.mrd", [raw.text(3, header), *raw.readouts(), raw.CLOSE])
    stripped = tmp_path / "stripped.mrd"
    raw.tactus("convert", scan, "-o", stripped, "--strip-patient-data")
    assert b"doe" not in stripped.read_bytes().lower()
    kept = re.findall(r"<(\w+)>([^<\s]+)</", stripped.read_text(errors="replace"))
    assert set(kept) >= {("systemVendor", "SIEMENS"), ("TR", "2.5"), ("waveformName", "ecg"), ("identifier", "radial"),
                         ("waveformType", "other"), ("name", "rampUpTime"), ("value", "120")}
    assert_array_equal(*(raw.replay(path, "--protocol", "gridding") for path in (scan, stripped)))
