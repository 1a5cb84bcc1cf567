"""One trial's scenes up to the cue, and the columns that describe them."""

from typing import Any

from .forms import Disc
from .layout import StageSet
from .scene import WHITE, Mark, hex_code
from .stimuli import Stimuli

Row = dict[str, Any]


class Trial:
    def __init__(self, stage_set: StageSet, stimuli: Stimuli) -> None:
        self.set, self.stimuli, self.settings = stage_set, stimuli, stage_set.settings
        self._inks = [stage_set.palette.colours[hue] for hue in stimuli.inks] or [WHITE] * len(stimuli.values)
        self.items = tuple(
            self.item("item", value, *stage_set.places[place], index=index)
            for index, (value, place) in enumerate(zip(stimuli.values, stimuli.places, strict=True))
        )
        self.in_view = self.items if self.settings.timing == "sync" else ()
        """The items that stay on the screen while the participant answers."""
        target = self.items[0]
        if self.settings.cue == "location":
            self.cue_mark = Mark("cue", stage_set.cue_ring, target.x, target.y)
            cue_marks: tuple[Mark, ...] = (stage_set.steady, self.cue_mark)
        else:
            self.cue_mark = Mark("cue", Disc(stage_set.cue_ring.inner / 2), rgb=target.rgb)
            cue_marks = (self.cue_mark,)
        scene = stage_set.scene
        self.blank = scene("blank")
        self.fixation = scene("fixation", stage_set.fixation)
        self.steady = scene("steady", stage_set.steady)
        self.sample = scene("sample", *self.items, stage_set.steady)
        self.delay = scene("delay", stage_set.steady)
        self.cue = scene("cue", *self.in_view, *cue_marks)

    def item(self, role: str, value: int, x: int = 0, y: int = 0, index: int = 0) -> Mark:
        """An item with this value, in the ink of the array's item at `index`."""
        # Each place gets its own pattern of dots, so that a match cannot be made by pattern.
        seed = abs(hash((self.stimuli.seed, x, y)))
        return self.set.feature.with_value(Mark(role, self.set.item_form, x, y, self._inks[index], 0, seed), value)

    def row(self) -> Row:
        row = dict(self.set.columns)
        for index, item in enumerate(self.items):
            name = f"non_target_{index}" if index else "target"
            row[f"{name}_deg"] = self.set.feature.degrees(self.stimuli.values[index])
            row[f"{name}_location_deg"] = self.set.place_deg(self.stimuli.places[index])
            row[f"{name}_rgb"] = hex_code(item.rgb)
        row["background_rgb"] = hex_code(self.blank.background)
        return row
