import pickle
import struct
import zlib
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps
from PIL.Image import Transpose

from hub.core.errors import InvalidRequest, MediaError, TooLarge
from hub.media import ReadOptions, picture, read_file
from hub.media.limits import KEPT_PICTURE_PIXELS
from tests.media.files import SAMPLES, clean_picture, looks_like, saved, slide

CLEAN = clean_picture()
GREY = np.asarray(CLEAN.convert("L"))
INK = ImageOps.invert(CLEAN.convert("L"))


def pixels_of(source):
    (part,) = read_file(source)
    return part.pixels


@pytest.mark.parametrize(
    "name",
    [
        "phone-exif6.JPG",
        "phone.HEIC",
        "download.avif",
        "cmyk.jpg",
        "webp-named.jpg",
        "скан страницы (1).tif",
        "transparent.png",
        "sixteen-bit.png",
    ],
)
def test_each_sample_is_the_clean_picture(name):
    (part,) = read_file(SAMPLES / name)
    assert part.name == name
    assert looks_like(part.pixels, CLEAN, 21)
    assert pickle.loads(pickle.dumps(part)).pixels.info == {}, "no EXIF is left to turn it again or to leak a place"


@pytest.mark.parametrize(("name", "size"), [("one-pixel.png", (1, 1)), ("sliver.png", (2048, 9))])
def test_odd_shapes_keep_their_size(name, size):
    assert pixels_of(SAMPLES / name).size == size


STORED = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_comes_out_upright(format):
    upright = slide("F7", (96, 64))
    for orientation, turn in STORED.items():
        stored, exif = upright.transpose(turn), Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        if format == "HEIF":
            pillow_heif.encode("RGB", stored.size, stored.tobytes(), out := BytesIO(), exif=exif.tobytes())
        data = out.getvalue() if format == "HEIF" else saved(stored, format, exif=exif)
        assert looks_like(pixels_of(data), upright), orientation


def palette_with_alpha():
    image = INK.convert("P")
    image.putpalette([0, 0, 0] * 256)
    return saved(image, "PNG", transparency=bytes(range(256)))


def deep(scale, dtype, format="TIFF"):
    return saved(Image.fromarray((GREY.astype(float) * scale).astype(dtype)), format)


FORMS = {
    "grey with alpha": lambda: saved(Image.merge("LA", (Image.new("L", CLEAN.size), INK)), "PNG"),
    "palette with alpha": palette_with_alpha,
    "a transparent colour": lambda: saved(CLEAN.point(lambda v: 1 if v == 255 else v), "PNG", transparency=(1, 1, 1)),
    "GIF with a transparent index": lambda: saved(
        CLEAN.convert("L").point(lambda v: 1 if v == 255 else v), "GIF", transparency=1
    ),
    "16-bit TIFF": lambda: deep(257, "<u2"),
    "big-endian 16-bit TIFF": lambda: deep(257, ">u2"),
    "16-bit PGM": lambda: deep(257, "<u2", "PPM"),
    "32-bit TIFF": lambda: deep(2**23, np.int32),
    "floats to 1": lambda: deep(1 / 255, np.float32),
    "floats to 255": lambda: deep(1, np.float32),
    "floats with gaps": lambda: saved(Image.fromarray(np.where(GREY, GREY / 255, np.nan).astype("f4")), "TIFF"),
    "CMYK TIFF": lambda: saved(CLEAN.convert("CMYK"), "TIFF"),
    "Lab TIFF": lambda: saved(CLEAN.convert("LAB"), "TIFF"),
    "fax": lambda: saved(CLEAN.convert("1", dither=Image.Dither.NONE), "TIFF", compression="group4"),
    "progressive JPEG": lambda: saved(CLEAN, "JPEG", progressive=True),
    "JPEG with a depth map": lambda: saved(CLEAN, "MPO", save_all=True, append_images=[slide("x")]),
    "damaged EXIF": lambda: saved(CLEAN, "PNG", exif=b"Exif\0\0nonsense"),
    "damaged profile": lambda: saved(CLEAN, "JPEG", icc_profile=b"nonsense"),
    "BMP": lambda: saved(CLEAN, "BMP"),
    "JPEG 2000": lambda: saved(CLEAN, "JPEG2000"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_clean_picture(form):
    assert looks_like(pixels_of(FORMS[form]()), CLEAN)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_colour_profile_is_applied(mode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    data = saved(Image.new(mode, (8, 8), "red"), "PNG", icc_profile=red_for_blue)
    assert pixels_of(data).getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=2)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_read_at_the_largest_size_that_a_model_takes():
    photo = Image.new("L", (16320, 12240), "white")
    photo.paste(0, (0, 0, 8160, 6120))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6

    pixels = pixels_of(saved(photo, "JPEG", exif=exif))

    assert 0.99 * KEPT_PICTURE_PIXELS < pixels.width * pixels.height <= KEPT_PICTURE_PIXELS
    assert pixels.width / pixels.height == pytest.approx(3 / 4, abs=0.001)
    assert pixels.getpixel((pixels.width - 1, 0)) == (0, 0, 0)


def test_too_many_pixels_are_refused_from_the_header():
    data = saved(CLEAN, "PNG")
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + data[24:29]
    with pytest.raises(TooLarge, match=r"vast\.png is 60000x60000 pixels, past the limit of 260 megapixels"):
        read_file(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], "vast.png")


def test_too_many_bytes_are_refused():
    with pytest.raises(TooLarge, match=r"clean\.png is .* past the limit of 100 B"):
        read_file(SAMPLES / "clean.png", options=ReadOptions(max_bytes=100))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [b"", b"\0\0SEFH\xff\x01\x02\xff\xc0 SEFT"])
def test_a_jpeg_needs_all_its_rows_but_not_its_end_marker(progressive, trailer):
    whole = saved(CLEAN, "JPEG", progressive=progressive)
    assert read_file(whole[:-2] + trailer, "a.jpg") == read_file(whole, "a.jpg")
    with pytest.raises(MediaError, match="cut off"):
        read_file(whole[: len(whole) * 3 // 4] + trailer, "a.jpg")


def test_a_raw_photos_thumbnail_does_not_stand_in_for_it():
    with pytest.raises(MediaError, match=r"a\.nef is a camera's RAW file"):
        read_file(saved(CLEAN, "TIFF", tiffinfo={254: 1}), "a.nef")


def test_a_cut_off_picture_is_refused_by_name():
    with pytest.raises(MediaError, match=r"cut-off\.png is cut off"):
        read_file(SAMPLES / "cut-off.png")


@pytest.mark.parametrize("name", ["clean.png", "clean.mp4", "animated.gif"])
def test_a_text_model_refuses_media_by_name(name):
    with pytest.raises(InvalidRequest, match=f"{name} is .* reads only text"):
        read_file(SAMPLES / name, vision=False)


def test_a_digest_follows_the_pixels_and_not_the_file():
    dotted = CLEAN.copy()
    dotted.putpixel((300, 300), (254, 255, 255))
    assert read_file(saved(CLEAN, "BMP"))[0].digest == picture(CLEAN, "other").digest != picture(dotted, "").digest
    assert picture(Image.new("RGB", (2, 3)), "").digest != picture(Image.new("RGB", (3, 2)), "").digest


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(st.sampled_from(sorted(SAMPLES.iterdir())), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_any_damage_gives_parts_or_an_error_that_names_the_file(path, where, junk, cut):
    data = path.read_bytes()
    at = int(where**3 * len(data))
    try:
        assert read_file(data[:at] + junk + (b"" if cut else data[at + len(junk) :]), path.name, ReadOptions(frames=1))
    except InvalidRequest as error:
        assert path.name in str(error)
