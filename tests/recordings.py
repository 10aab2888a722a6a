"""Synthetic files, written as cameras and recorders write them."""

import struct
from fractions import Fraction
from functools import cache

import av
import numpy as np
import tifffile

from napari_droptrack.io.pictures.frames import AxisChoice
from napari_droptrack.io.pictures.sources import open_frames
from napari_droptrack.simulate import movies

STACK = np.random.default_rng(0).integers(0, 255, (6, 16, 24), np.uint8)


@cache
def train(frames=40):
    """Discs of 40 px, 80 px apart, at 4 px per frame."""
    return movies.film(movies.train(frames, speed=4, variation=0, shape=(96, 192)))


def numbered(count=40):
    """Frames that show their own number, which `number_of` reads."""
    pictures = np.zeros((count, 32, 4 * count), np.uint8)
    for index, picture in enumerate(pictures):
        picture[:, 4 * index : 4 * index + 4] = 255
    return pictures


def number_of(picture):
    return int(np.atleast_3d(picture).sum(axis=(0, 2)).argmax() // 4)


def pictures_in(path, **choice):
    with open_frames(path, AxisChoice(**choice)) as frames:
        return np.array(list(frames))


def cut(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


def video(path, frames, codec="mjpeg", rate=25, slots=None, prepare=None, muxing=None, **options):
    """Write a video. `slots` has each frame's time in frame intervals, to leave gaps."""
    with av.open(str(path), "w", container_options=muxing) as file:
        stream = file.add_stream(codec, rate, options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = {"mjpeg": "yuvj420p", "gif": "gray", "apng": "gray"}.get(
            codec, "yuv420p"
        )
        if codec == "mjpeg":
            stream.codec_context.qmax = 2
        if prepare:
            prepare(stream)
        slots = range(len(frames)) if slots is None else slots
        for slot, picture in zip(slots, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "gray")
            frame.pts, frame.time_base = int(slot), Fraction(1, rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def imagej(path, array, resolution=None, **metadata):
    tifffile.imwrite(path, array, imagej=True, resolution=resolution, metadata=metadata)
    return path


def ome_parts(folder, parts, images=None):
    """`parts` maps a file's name to its frames. `images` groups the names, if not all are one."""
    folder.mkdir(exist_ok=True)
    height, width = next(iter(parts.values())).shape[1:]
    xml = ""
    for number, names in enumerate(images or [list(parts)]):
        planes = [(name, page) for name in names for page in range(len(parts[name]))]
        data = "".join(
            f'<TiffData FirstT="{time}" IFD="{page}" PlaneCount="1">'
            f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
            for time, (name, page) in enumerate(planes)
        )
        xml += (
            f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYCZT" '
            f'Type="uint8" SizeX="{width}" SizeY="{height}" SizeC="1" SizeZ="1" '
            f'SizeT="{len(planes)}" PhysicalSizeX="{number + 1}" PhysicalSizeY="{number + 1}">'
            f'<Channel ID="Channel:{number}:0" SamplesPerPixel="1"/>{data}</Pixels></Image>'
        )
    for name, frames in parts.items():
        head = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
        text = f'{head} UUID="urn:uuid:{name}">{xml}</OME>'
        tifffile.imwrite(
            folder / name, frames, description=text, metadata=None, photometric="minisblack"
        )
    return folder


def packed(values, bits):
    """Most significant bit first."""
    digits = values.reshape(-1, 1).astype(int) >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.astype(np.uint8)).tobytes()


def mosaic(colour, pattern):
    planes = np.reshape(["rgb".index(letter) for letter in pattern], (2, 2))
    rows, columns = np.indices(colour.shape[-3:-1])
    return colour[..., rows, columns, planes[rows % 2, columns % 2]]


def seq(path, frames, times=None, rate=100.0, kind=100, version=5, pattern=0):
    height, width = frames.shape[1:3]
    size = frames[0].nbytes
    block = size + 16
    header = bytearray(8192 if version >= 5 else 1024)
    struct.pack_into("<I24xi", header, 0, 0xFEED, version)
    bits = 8 * size // (height * width)
    fields = width, height, bits, 8, size, kind, len(frames), 0, block, rate
    struct.pack_into("<9Id", header, 548, *fields)
    struct.pack_into("<i", header, 608, pattern)
    times = np.arange(len(frames)) / rate if times is None else times
    for frame, time in zip(frames, times, strict=True):
        seconds, micro = divmod(round(time * 1e6), 10**6)
        stamp = struct.pack("<IHH", 1_700_000_000 + seconds, *divmod(micro, 1000))
        header += frame.tobytes() + stamp[: 8 if version >= 5 else 6].ljust(16, b"\0")
    path.write_bytes(header)
    return path


def cine(path, frames, times=None, rate=1000, bits=None, flips=(0, 0), turn=0, colour_filter=0):
    """`frames` are as the sensor saw them. `bits` packs them, and `flips` are (y, x)."""
    count, height, width = frames.shape[:3]
    depth = 8 * frames[0].nbytes // (height * width)
    bitmaps = frames[:, ::-1, :, ::-1] if frames.ndim == 4 else frames[:, ::-1]
    images = [bitmap.tobytes() for bitmap in bitmaps]
    if bits:
        images = [packed(frame, bits) for frame in frames]
    setup = bytearray(7240)
    struct.pack_into("<2sH", setup, 140, b"ST", len(setup))
    struct.pack_into("<2i4xI", setup, 756, flips[1], flips[0], rate)
    struct.pack_into("<I", setup, 808, colour_filter)
    struct.pack_into("<i8xI", setup, 884, turn, bits or 8 * frames.itemsize)
    if times is not None:
        stamps = [(1_700_000_000 << 32) + round(time * 2**32) for time in times]
        setup += struct.pack(f"<IHH{count}Q", 8 + 8 * count, 1002, 0, *stamps)
    offsets_at = 84 + len(setup)
    compression = 2 if colour_filter else 0
    data = struct.pack("<2s3H12x4I8x", b"CI", 44, compression, 1, count, 44, 84, offsets_at)
    packing = {None: 0, 10: 256, 12: 1024}[bits]
    data += struct.pack("<I2i2H2I16x", 40, width, height, 1, depth, packing, len(images[0])) + setup
    offsets = offsets_at + 8 * count + (8 + len(images[0])) * np.arange(count)
    data += offsets.astype("<u8").tobytes()
    path.write_bytes(data + b"".join(struct.pack("<2I", 8, len(image)) + image for image in images))
    return path


def photron(path, shape, bits=8, skip=1, recorded=99, colour="Mono"):
    """A header of 1,000 frames/s, in the form that the path's suffix asks for."""
    count, height, width = shape[:3]
    if path.suffix.lower() == ".cih":
        lines = {
            "Date": "2008/3/9",
            "Record Rate(fps)": 1000,
            "Total Frame": count,
            "Original Total Frame": recorded,
            "Save Step": skip,
            "Image Width": width,
            "Image Height": height,
            "Color Type": colour,
            "Color Bit": bits,
        }
        text = "#Camera Information Header\r\n" + "".join(
            f"{k} : {v}\r\n" for k, v in lines.items()
        )
    else:
        text = (
            f"CIHX\0<cih><imageDataInfo><resolution><width>{width}</width><height>{height}</height>"
            f"</resolution><colorInfo><type>{colour}</type><bit>{bits}</bit></colorInfo>"
            f"</imageDataInfo><frameInfo><totalFrame>{count}</totalFrame><skipFrame>{skip}"
            f"</skipFrame><recordedFrame>{recorded}</recordedFrame></frameInfo><recordInfo>"
            "<recordRate>1000</recordRate></recordInfo></cih>"
        )
    path.write_bytes(text.encode())
    return path
