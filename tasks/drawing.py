"""Scenes in a PsychoPy window.

Each mark is an ImageStim that holds its form's pixels, one to one. The stimuli are kept from trial to trial and
only what differs is set, so a frame costs a few tenths of a millisecond.
"""

from collections import Counter
from typing import Any

import numpy as np
from PIL import Image
from psychopy import visual

from .forms import Dots
from .scene import RGB, Mark, Scene

_OUT_OF_VIEW = 1e5


class Painter:
    def __init__(self, window: Any) -> None:
        self._window = window
        # On a Retina screen, one of PsychoPy's "pix" is two of the screen's.
        self._units_per_px = 0.5 if window.useRetina else 1.0
        width, height = window.frameBufferSize
        # With an odd number of pixels, the window's centre is half a pixel from the scene's.
        self._origin = complex(-(width % 2) / 2, (height % 2) / 2)
        self._background: RGB | None = None
        self._sprites: dict[tuple[str, int], tuple[Any, Mark]] = {}
        self._swarms: dict[tuple[int, float], tuple[Any, list[RGB]]] = {}

    def draw(self, scene: Scene, time_s: float) -> None:
        if scene.background != self._background:
            self._window.color = self._background = scene.background
            self._window.clearBuffer()
        if patches := [(mark, mark.form) for mark in scene.marks if isinstance(mark.form, Dots)]:
            self._draw_dots(patches, time_s)
        seen: Counter[str] = Counter()
        for mark in scene.marks:
            if not isinstance(mark.form, Dots):
                self._sprite((mark.role, seen[mark.role]), mark).draw()
                seen[mark.role] += 1

    def _sprite(self, slot: tuple[str, int], mark: Mark) -> Any:
        stim, last = self._sprites.get(slot, (None, None))
        if stim is None:
            stim = visual.ImageStim(self._window, units="pix", colorSpace="rgb255", interpolate=True, autoLog=False)
        if last is None or mark.form != last.form:
            stim.image = image = Image.fromarray(mark.form.pixels())
            stim.size = np.multiply(image.size, self._units_per_px)
        if last is None or (mark.x, mark.y) != (last.x, last.y):
            place = (complex(mark.x, mark.y) + self._origin) * self._units_per_px
            stim.pos = (place.real, place.imag)
        if last is None or mark.rgb != last.rgb:
            stim.color = mark.rgb
        if last is None or mark.angle_deg != last.angle_deg:
            stim.ori = -mark.angle_deg  # PsychoPy turns clockwise
        self._sprites[slot] = (stim, mark)
        return stim

    def _draw_dots(self, patches: list[tuple[Mark, Dots]], time_s: float) -> None:
        """All patches go in one array, which costs the same as one patch would."""
        places = np.stack(
            [dots.positions(mark.angle_deg, mark.seed, time_s) + complex(mark.x, mark.y) for mark, dots in patches]
        )
        diameter = 2 * patches[0][1].dot_radius * self._units_per_px
        stim, last_inks = self._swarms.get((places.size, diameter), (None, []))
        if stim is None:
            stim = visual.ElementArrayStim(
                self._window,
                units="pix",
                nElements=places.size,
                sizes=diameter,
                elementTex=None,
                elementMask="circle",
                colorSpace="rgb",
                autoLog=False,
            )
        inks = [mark.rgb for mark, _ in patches]
        if inks != last_inks:
            stim.colors = np.repeat(inks, places.shape[1], axis=0) / 127.5 - 1
        self._swarms[places.size, diameter] = (stim, inks)
        flat = np.nan_to_num((places.ravel() + self._origin) * self._units_per_px, nan=_OUT_OF_VIEW)
        stim.xys = np.column_stack([flat.real, flat.imag])
        stim.draw()
