"""Write a video that slides and browsers play."""

from collections.abc import Generator, Iterable
from pathlib import Path

import av
from PIL import Image


def writing_movie(
    images: Iterable[Image.Image], path: Path, rate: int
) -> Generator[int, None, None]:
    """Encode images as H.264, and yield how many are done. They need one size, with even sides."""
    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        stream.pix_fmt = "yuv420p"
        for done, image in enumerate(images, 1):
            if done == 1:
                stream.width, stream.height = image.size
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
            yield done
        file.mux(stream.encode())
