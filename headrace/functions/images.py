"""ResizeImages: writes smaller JPEG copies of an image."""

import io
import threading
from contextlib import suppress
from dataclasses import field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

from headrace.config import FILE_NAME
from headrace.connectors.stores import Exists, Missing, join
from headrace.definitions.shapes import Shape, read
from headrace.errors import HeadraceError, Where
from headrace.extras import require
from headrace.values import JsonObject, member

from .request import FunctionRequest

if TYPE_CHECKING:
    from PIL.Image import Image

RESIZE_IMAGES = "ResizeImages"
MOST_BYTES, MOST_PIXELS = 100 * 2**20, 80_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP")
_DECODING = threading.Semaphore(2)  # The largest image takes 320 MB, and an instance has 2 GB.


class ImageSettings(Shape):
    blob_trigger: str = ""
    linked_service: str
    output: str = "output"
    sizes: dict[str, list[int]] = field(
        default_factory=lambda: {"sm": [640, 400], "md": [800, 600]}
    )


def resize_images(request: FunctionRequest) -> JsonObject:
    require("images", "PIL")
    settings, path = _settings(request), join(str(member(request.body, "path") or ""))
    if "/" not in path:
        raise HeadraceError(f'{RESIZE_IMAGES} takes {{"path": "<container>/<file>"}}.')
    files = request.files(settings.linked_service)
    place, entry = files.store.locate(path), files.store.stat(path)
    if entry is None or entry.is_folder:
        raise Missing(place)
    if entry.size > MOST_BYTES:
        raise HeadraceError(f"{place} is over {MOST_BYTES // 2**20} MB.", code="ImageTooLarge")
    watched = join(settings.blob_trigger) + "/"
    is_watched = path.casefold().startswith(watched.casefold())
    name = PurePosixPath(path[len(watched) :] if is_watched else path.partition("/")[2])
    mark = f"From {name.suffix}".encode()
    with _DECODING, files.store.open(entry) as source:
        copies = _copies(source, settings.sizes, place, mark)
    written = []
    for size, copy in copies.items():
        target = join(settings.output, f"{name.with_suffix('')} {size}.jpg")
        try:
            files.write(target, copy, replace=False)
        except Exists:
            if _is_of_a_namesake(files.read_bytes(target), mark):
                target = join(settings.output, f"{name} {size}.jpg")
            files.write(target, copy)
        written.append(target)
    return {"written": written}


def _is_of_a_namesake(copy: bytes, mark: bytes) -> bool:
    """`a.png` and `a.jpg` both ask for `a sm.jpg`. Its comment says which came first."""
    from PIL import Image

    with suppress(OSError), Image.open(io.BytesIO(copy), formats=["JPEG"]) as image:
        return bool(image.info.get("comment", mark) != mark)
    return False


def _settings(request: FunctionRequest) -> ImageSettings:
    given, where = (
        member(request.linker.links.config.functions, RESIZE_IMAGES),
        f"functions.{RESIZE_IMAGES}",
    )
    settings = read(ImageSettings, given, Where(FILE_NAME, where))
    if not settings.sizes or any(len(box) != 2 or min(box) < 1 for box in settings.sizes.values()):
        raise HeadraceError(f"In {FILE_NAME}, write {where}.sizes as {{ sm = [640, 400] }}.")
    if f"{join(settings.output)}/".casefold().startswith(
        f"{join(settings.blob_trigger)}/".casefold()
    ):
        raise HeadraceError(
            f"Each copy that {RESIZE_IMAGES} wrote would fire it again. "
            f"In {FILE_NAME}, put its output outside its blobTrigger."
        )
    return settings


def _copies(
    source: BinaryIO, sizes: dict[str, list[int]], place: str, comment: bytes
) -> dict[str, bytes]:
    from PIL import Image, ImageOps

    too_large = HeadraceError(
        f"{place} has over {MOST_PIXELS // 10**6} million pixels.", code="ImageTooLarge"
    )
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            longest = max(side for box in sizes.values() for side in box)
            # A JPEG can be decoded at a fraction of its size.
            image.draft(None, (longest, longest))
            ImageOps.exif_transpose(image, in_place=True)
            profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
            flat = _on_white(image)
            return {name: _jpeg(flat, box, profile, comment) for name, box in sizes.items()}
    except Image.DecompressionBombError:
        raise too_large from None
    except OSError, ValueError, SyntaxError, EOFError:
        raise HeadraceError(
            f"{place} is damaged, or isn't an image in one of the formats {', '.join(_FORMATS)}.",
            code="InvalidImage",
        ) from None


def _on_white(image: Image) -> Image:
    """JPEG has eight bits to a colour, and no transparency."""
    from PIL import Image

    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda level: level / 257)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    return flat


def _jpeg(image: Image, box: list[int], profile: bytes | None, comment: bytes) -> bytes:
    from PIL import Image

    scale = min(1, box[0] / image.width, box[1] / image.height)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    resized, encoded = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2), io.BytesIO()
    resized.save(encoded, "JPEG", quality=85, icc_profile=profile, comment=comment)
    return encoded.getvalue()
