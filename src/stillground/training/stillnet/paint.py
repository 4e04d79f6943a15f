"""The kernels that draw a scene. Layers and sprites are premultiplied RGBA."""

import math

import numpy as np

from stillground.kernels.jit import kernel
from stillground.training.stillnet.chance import Floats


def premultiplied(rgb: Floats, alpha: Floats) -> Floats:
    return np.dstack([rgb * alpha[..., None], alpha]).astype(np.float32)


@kernel
def _sample(layer: Floats, y: float, x: float) -> tuple[float, float, float, float]:
    y = min(max(y, 0.0), layer.shape[0] - 1.001)
    x = min(max(x, 0.0), layer.shape[1] - 1.001)
    row, column = np.uint64(y), np.uint64(x)
    below, beside = row + np.uint64(1), column + np.uint64(1)
    down, right = y - row, x - column

    def mix(channel: int) -> float:
        top = layer[row, column, channel] * (1 - right) + layer[row, beside, channel] * right
        bottom = layer[below, column, channel] * (1 - right) + layer[below, beside, channel] * right
        return float(top + (bottom - top) * down)

    return mix(0), mix(1), mix(2), mix(3)


@kernel
def paint_layer(canvas: Floats, layer: Floats, flow: Floats, top: float, left: float) -> None:
    """Lay the part of `layer` from (`top`, `left`) over the canvas, warped by `flow`."""
    for y in range(canvas.shape[0]):
        for x in range(canvas.shape[1]):
            rgba = _sample(layer, y + top + flow[0, y, x], x + left + flow[1, y, x])
            for channel in range(3):
                canvas[y, x, channel] = canvas[y, x, channel] * (1 - rgba[3]) + rgba[channel]


@kernel
def paint_sprite(
    canvas: Floats,
    cover: Floats,
    sprite: Floats,
    foot: tuple[float, float],
    shape: tuple[float, float, float],
    sway: tuple[float, float],
    shade: Floats,
) -> None:
    """Draw a sprite that stands on `foot`, or its shadow if `shade` holds three darkenings.

    `shape` is its vertical scale, horizontal scale and lean; `sway` is a bend's size and phase.
    """
    height, width = sprite.shape[:2]
    tall, wide, lean = shape
    head = foot[0] - height * tall
    for y in range(max(0, int(min(head, foot[0]))), min(len(canvas), int(max(head, foot[0])) + 1)):
        rise = (foot[0] - y) / tall
        middle = foot[1] + lean * rise + sway[0] * math.sin(5 * rise / height + sway[1])
        first = middle - width * wide / 2
        for x in range(max(0, int(first)), min(canvas.shape[1], int(first + width * wide) + 1)):
            rgba = _sample(sprite, height - rise, (x - first) / wide)
            cover[y, x] += (1 - cover[y, x]) * rgba[3]
            for channel in range(3):
                if len(shade):
                    canvas[y, x, channel] *= 1 - shade[channel] * rgba[3]
                else:
                    canvas[y, x, channel] = canvas[y, x, channel] * (1 - rgba[3]) + rgba[channel]


@kernel
def paint_streaks(canvas: Floats, drops: Floats, slant: float, length: int) -> None:
    """Rain or snow. Each drop is (y, x, opacity)."""
    for drop in drops:
        for step in range(length):
            y, x = int(drop[0]) + step, int(drop[1] + step * slant)
            if 0 <= y < canvas.shape[0] and 0 <= x < canvas.shape[1]:
                for channel in range(3):
                    canvas[y, x, channel] += (0.9 - canvas[y, x, channel]) * drop[2]
