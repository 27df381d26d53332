"""A decoder plugin for pydicom, which alone unpacks neither lossless JPEG nor JPEG-LS."""

import struct
from typing import Any

import numpy as np

from terrazzo.io.images.pixels import imaging

_JPEG_2000_SIZE = b"\xff\x4f\xff\x51"  # the markers before a stream's width and height


def unpack(record: Any) -> np.ndarray:
    """A DICOM record's pixels, by imagecodecs. RuntimeError if they cannot be unpacked."""
    # A decoder of our own leaves pydicom as it is for the user's other code.
    decoder = imaging("pydicom.pixels.decoders.base").Decoder(record.file_meta.TransferSyntaxUID)
    imaging("imagecodecs")
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return np.asarray(decoder.as_array(record, as_rgb=True)[0])


def is_available(_: str) -> bool:
    """pydicom asks this of a plugin."""
    return True


def can_unpack(syntax: str) -> bool:
    uid = imaging("pydicom").uid
    families = uid.JPEGTransferSyntaxes, uid.JPEGLSTransferSyntaxes, uid.JPEG2000TransferSyntaxes
    return any(syntax in family for family in families)


def decode_frame(packed: bytes, runner: Any) -> bytes:
    codecs, uid = imaging("imagecodecs"), imaging("pydicom").uid
    shape = runner.rows, runner.columns, runner.samples_per_pixel
    # A damaged stream may claim any size, so it gets no more room than the tags ask for.
    room = bytearray(int(np.prod(shape)) * runner.bits_allocated // 8)
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = codecs.jpegls_decode(packed, out=room)
        if runner.pixel_representation:  # the stream has no sign, and may have spare bits
            spare = max(8 * values.itemsize - runner.bits_stored, 0)
            values = (values << spare).view(f"i{values.itemsize}") >> spare
    elif runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        kept = "RGB" if shape[2] == 3 else None  # pydicom converts colours, as the tags say
        values = codecs.jpeg8_decode(packed, colorspace=kept, outcolorspace=kept, out=room)
    else:
        if struct.unpack_from(">II", packed, packed.index(_JPEG_2000_SIZE) + 8) != shape[1::-1]:
            raise ValueError("the stream's size is not the image's")
        values = codecs.jpeg2k_decode(packed, planar=False)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    if values.shape != shape[: values.ndim]:
        raise ValueError("the stream's size is not the image's")
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return bytes(values.tobytes())
