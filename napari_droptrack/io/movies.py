"""Write a video that plays in presentation software and browsers."""

from collections.abc import Generator, Iterable
from pathlib import Path

import av
from PIL import Image


def write_movie(images: Iterable[Image.Image], path: Path, rate: int) -> Generator[int, None, None]:
    """Encode images as H.264 at `rate` frames/s, and yield how many are done.

    The images must all have one size, with an even width and height.
    """
    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        stream.cctx.pix_fmt = "yuv420p"
        for done, image in enumerate(images, 1):
            if done == 1:
                stream.cctx.width, stream.cctx.height = image.size
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
            yield done
        file.mux(stream.encode())
