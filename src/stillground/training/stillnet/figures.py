"""What people, animals and other moving things look like."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from stillground.training.photos import Photos
from stillground.training.stillnet.chance import (
    Floats,
    as_floats,
    log_uniform,
    recolour,
    smooth_field,
)


def build_figure(
    rng: Generator, photos: Photos, size: float, ground: Floats
) -> tuple[Floats, Floats]:
    """Colours and an outline, about `size` texture pixels across, on `ground` of that colour."""
    kind = rng.random()
    if photos.cutouts and kind < 0.62:
        picks = [photos.cutouts[i] for i in rng.integers(len(photos.cutouts), size=12)]
        # The most upright of a dozen is usually a person.
        image = picks[0] if kind < 0.27 else max(picks, key=lambda p: min(p.height / p.width, 2.2))
    else:
        image = (_person if kind < 0.78 else _animal if kind < 0.85 else _shape)(rng, photos)
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    zoom = size / (image.height * image.width) ** 0.25 / max(image.size) ** 0.5
    height, width = max(3, round(image.height * zoom)), max(3, round(image.width * zoom))
    rgba = as_floats(image.resize((width, height), Image.Resampling.BILINEAR))
    return np.maximum(_dress(rng, recolour(rng, rgba[..., :3]), ground), 0), rgba[..., 3]


def build_block(
    rng: Generator, photos: Photos, size: float, ground: Floats
) -> tuple[Floats, Floats]:
    """A box or an oval, which must not pass for a lamp or an insect, nor for a shadow."""
    aspect = log_uniform(rng, 0.6, 1.6)
    height, width = max(5, round(size * aspect)), max(5, round(size / aspect))
    detail = as_floats(photos.patch(rng, height, width, log_uniform(rng, 0.5, 6)))
    detail = (detail - detail.mean()) * max(0, rng.uniform(-0.2, 0.5))
    bright, shaded = rng.uniform(0.6, 1.05, rng.choice([1, 3])), ground * rng.uniform(-0.1, 0.65)
    kind = rng.random()
    colour = bright if kind < 0.5 else shaded if kind < 0.85 else rng.random(3) ** 3
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    alpha = np.hypot(y, x) < (2 if rng.random() < 0.7 else 1)
    return (colour + detail).clip(0, 1).astype(np.float32), alpha.astype(np.float32)


def _dress(rng: Generator, rgb: Floats, ground: Floats) -> Floats:
    height, width = rgb.shape[:2]
    mean, kind = rgb.mean(axis=(0, 1)), rng.random()
    if kind < 0.08:  # camouflage
        rgb += (ground - mean) * rng.uniform(0.5, 1)
    elif kind < 0.14:  # a faint animal at night
        offset = rng.choice([-1, 1]) * rng.uniform(0.05, 0.2)
        rgb[:] = ground + offset + (rgb - mean) * rng.uniform(0, 0.3)
    elif kind < 0.28:  # dark clothes, which must not pass for shadows
        rgb *= rng.uniform(0.1, 0.5)
    elif kind < 0.36:
        rgb += (1 - rgb) * rng.uniform(0.3, 0.8)
    elif kind < 0.55:  # Only a part, such as the legs, is like the ground.
        part = (smooth_field(rng, max(height, width) / 2, height, width) * 8).clip(0, 1)
        like = ground * rng.uniform(0.4, 1.3) + (rgb - mean) * rng.uniform(0.2, 0.7)
        rgb += (like - rgb) * part[..., None]
    elif kind < 0.63:  # one plain colour
        rgb[:] = rng.uniform(-0.15, 1.15, rng.choice([1, 3])).clip(0, 1)
    return rgb


def _add_limb(
    rng: Generator, image: Image.Image, cloth: Image.Image, joints: Floats, thickness: float
) -> None:
    alpha = Image.new("L", image.size)
    pen = ImageDraw.Draw(alpha)
    pen.line(joints.ravel().tolist(), 255, max(1, round(thickness)), "curve")
    for x, y in joints[[0, -1]]:
        pen.circle((x, y), thickness * rng.uniform(0.4, 0.55), 255)
    image.paste(cloth, mask=alpha)


def _cloth(rng: Generator, photos: Photos, image: Image.Image) -> Image.Image:
    return photos.patch(rng, image.height, image.width, log_uniform(rng, 0.7, 12))


def _person(rng: Generator, photos: Photos) -> Image.Image:
    image = Image.new("RGBA", (90, 170))
    shirt, trousers, skin = (_cloth(rng, photos, image) for _ in range(3))
    spread, build = rng.uniform(2, 14), rng.uniform(0.8, 1.3)

    def limb(cloth: Image.Image, thickness: float, *joints: tuple[float, float]) -> None:
        places = np.array(joints) + rng.normal(0, (spread / 2, 1), (len(joints), 2))
        places[0] = joints[0]
        _add_limb(rng, image, cloth, places.astype(np.float32), thickness * build)

    for side in (-1, 1):
        limb(trousers, 13, (45 + 6 * side, 88), (45 + 8 * side, 124), (45 + spread * side, 160))
        limb(
            shirt if spread < 9 else skin,
            9,
            (45 + 15 * side, 38),
            (45 + 19 * side, 64),
            (45 + 16 * side, 88),
        )
    _add_limb(rng, image, shirt, np.array([(45, 44), (45, 80)], np.float32), 32 * build)
    _add_limb(rng, image, skin, np.array([(45, 12), (45, 20)], np.float32), 19)
    return image.crop(image.getbbox())


def _animal(rng: Generator, photos: Photos) -> Image.Image:
    """From the side it has legs; from above, only a tail."""
    image = Image.new("RGBA", (170, 130))
    fur = _cloth(rng, photos, image)

    def limb(thickness: float, *joints: tuple[float, float]) -> None:
        places = np.array(joints) + rng.normal(0, 5, (len(joints), 2))
        _add_limb(rng, image, fur, places.astype(np.float32), thickness)

    limb(rng.uniform(24, 38), (75, 55), (115, 55))
    limb(18, (115, 55), (140, rng.uniform(25, 60)))
    limb(rng.uniform(2.5, 7), (78, 55), (45, 55), (25, 50), (8, rng.uniform(25, 80)))
    if rng.random() < 0.5:
        for hip in (72, 80, 110, 118):
            limb(rng.uniform(4, 9), (hip, 58), (hip, 88), (hip, 112))
    else:
        image = image.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    return image.crop(image.getbbox())


def _shape(rng: Generator, photos: Photos) -> Image.Image:
    """Boxes and ovals filled with parts of photos, from busy to plain."""
    height, width = (int(side) for side in rng.integers(50, 130, 2))
    image = Image.new("RGBA", (width, height))
    for part in range(rng.integers(1, 4)):
        alpha = Image.new("L", image.size)
        left, top, right, bottom = rng.uniform(0, 0.45 if part else 0.2, 4)
        box = (left * width, top * height, (1 - right) * width, (1 - bottom) * height)
        pen = ImageDraw.Draw(alpha)
        (pen.ellipse if rng.random() < 0.4 else pen.rectangle)(box, fill=255)
        image.paste(photos.patch(rng, height, width, log_uniform(rng, 0.3, 20)), mask=alpha)
    return image.rotate(rng.normal(0, 12) * rng.integers(2), Image.Resampling.BILINEAR, expand=True)
