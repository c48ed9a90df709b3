"""Recordings and clips with known words at known times.

The files in `spoken/` are synthesized: the German by eSpeak NG, and the English by Piper's en_US-ljspeech-medium,
which was trained on the public-domain LJ Speech recordings.
"""

import random
from fractions import Fraction
from functools import cache
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from rapidfuzz.distance import Levenshtein

RATE = 16_000
ENGLISH = (
    "The launch code is purple elephant.",
    "Please bring the blue folder to the meeting.",
    "Our train leaves from the northern station after lunch.",
    "Nobody expected the river to freeze so early in the winter.",
    "The recipe needs butter, sugar and a little salt.",
    "She painted the garden fence before the rain began.",
    "Most of the visitors came to see the old lighthouse.",
    "If the engine makes that noise again, stop the car and call for help.",
    "The committee will publish its report next month.",
    "A small dog was sleeping under the kitchen table.",
    "We walked along the beach until the sun went down behind the hills.",
    "Thank you for listening, and have a safe journey home.",
)
GERMAN = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen in den Garten."


@cache
def voice(sentence):
    name = "german" if sentence == GERMAN else f"{ENGLISH.index(sentence):02}"
    with av.open(Path(__file__).with_name("spoken") / f"{name}.opus") as container:
        resampler = av.AudioResampler("flt", "mono", RATE)
        return np.concatenate([out.to_ndarray()[0] for f in container.decode() for out in resampler.resample(f)])


def track(seconds, said=()):
    """Faint noise, with each `(start, sentence)` over it."""
    samples = np.random.default_rng(0).normal(0, 0.001, round(seconds * RATE)).astype(np.float32)
    for start, sentence in said:
        first = round(start * RATE)
        samples[first : first + len(voice(sentence))] += voice(sentence)
    return samples


def talk(seconds, pauses=(0.3, 0.8), seed=0):
    """Sentences in random order, with their starts."""
    rng, said, now, deck = random.Random(seed), [], 0.5, []
    while True:
        deck = deck or rng.sample(ENGLISH, len(ENGLISH))
        end = now + len(voice(sentence := deck.pop())) / RATE
        if end > seconds:
            return said
        said.append((now, sentence))
        now = end + rng.uniform(*pauses)


def music(seconds):
    """Plucked chords."""
    time = np.arange(round(seconds * RATE)) / RATE
    root = 220 * 2 ** (np.array([0, 5, 7, 3])[(2 * time).astype(int) % 4] / 12)
    chord = sum(np.sin(2 * np.pi * root * ratio * time) for ratio in (1, 1.25, 1.5, 2))
    return (0.1 * chord * np.exp(-4 * (time % 0.5))).astype(np.float32)


def recording(samples, format="wav", codec="pcm_s16le", rate=RATE, layout="mono", frames=(), fps=5, options=None):
    """With `frames`, pairs of seconds and pictures, it is a clip. `samples` may then be `None`."""
    out = BytesIO()
    with av.open(out, "w", format) as container:
        film = (
            container.add_stream("libx264", rate=fps, options={"preset": "veryfast", **(options or {})})
            if frames
            else None
        )
        sound = container.add_stream(codec, rate=rate, layout=layout) if samples is not None else None
        for index, (seconds, image) in enumerate(frames):
            if index == 0:
                film.width, film.height = image.size
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(seconds * fps), Fraction(1, fps)
            container.mux(film.encode(frame))
        if film:
            container.mux(film.encode())
        if sound:
            for first in range(0, len(samples), 10 * RATE):
                frame = av.AudioFrame.from_ndarray(samples[None, first : first + 10 * RATE], "flt", "mono")
                frame.rate, frame.pts, frame.time_base = RATE, first, Fraction(1, RATE)
                container.mux(sound.encode(frame))
            container.mux(sound.encode())
    return out.getvalue()


def film(scenes, seconds, said=None, fps=5, noise=0, **options):
    """An MP4 in which each `(start, picture)` shows until the next. Unless `said` is given, it has no sound."""
    rng = np.random.default_rng(0)

    def frames():
        for index in range(round(seconds * fps)):
            picture = next(picture for start, picture in reversed(scenes) if start <= index / fps)
            yield index / fps, grainy(picture, noise, rng) if noise else picture

    samples = None if said is None else track(seconds, said)
    return recording(samples, "mp4", "aac", frames=frames(), fps=fps, options=options)


def grainy(picture, noise, rng):
    """As a camera in poor light gives it, with some flicker."""
    grain = noise * rng.standard_normal((picture.height, picture.width, 1), np.float32) + rng.uniform(-3, 3)
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))


def sign(text, colour="white", size=(320, 240)):
    picture = Image.new("RGB", size, colour)
    ImageDraw.Draw(picture).text((size[0] / 2, size[1] / 2), text, "black", anchor="mm", font_size=size[1] // 4)
    return picture


def words(text):
    return "".join(letter for letter in text.lower() if letter.isalnum() or letter.isspace()).split()


def word_error_rate(heard, said):
    return Levenshtein.distance(words(heard), words(said)) / len(words(said))
