"""Writes PNG files of any kind, without an imaging library."""

import struct
import zlib

import numpy as np

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
# The top, left, and row and column steps of each pass.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(pixels, kind=GREY, depth=8, *, interlaced=False, chunks=b"", claimed_shape=None):
    def packed(row):
        bits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view("u1"), axis=1)
        return b"\0" + np.packbits(bits[:, 16 - depth :]).tobytes()

    passes = [pixels[top::rows, left::columns] for top, left, rows, columns in ADAM7] if interlaced else [pixels]
    data = b"".join(packed(row) for part in passes if part.size for row in part)
    height, width = claimed_shape or pixels.shape[:2]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b"")
