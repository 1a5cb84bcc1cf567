"""A session's folder while it is being written: the journal from its header to its stop, and trials.csv."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..analysis.journal import FORMAT, read_session
from ..analysis.reading.sessions import trial_table
from ..analysis.remarks import Remark
from ..analysis.tables import write_csv
from ..tasks.devices import Devices
from ..tasks.layout import Layout
from .counterbalance import cell, cell_count
from .ledger import Ledger
from .records import RecordFile
from .schedule import Schedule
from .simulation.observer import Observer


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("huelab", "psychopy", "numpy")} | {"python": platform.python_version()}


def sitting_facts(layout: Layout, devices: Devices, vsync: bool, gaze: str) -> dict[str, Any]:
    """For the journal's `start` record."""
    screen = layout.screen
    return {
        "refresh_hz": round(1 / devices.display.frame_s, 3),
        "vsync": vsync,
        "size_px": (screen.width_px, screen.height_px),
        "distance_px": round(screen.distance_px, 2),
        "gaze": gaze,
        "checks": [],
    }


@contextmanager
def open_session(
    journal: Path,
    layout: Layout,
    schedule: Schedule,
    observer: Observer | None,
    sitting: dict[str, Any],
    remark: Remark,
    sync: bool = True,
) -> Iterator[Ledger]:
    """Begin a session, or carry on with it. However the sitting ends, the journal says so if it still can."""
    study, rig = layout.study, layout.rig
    earlier = read_session(journal) if journal.exists() else None
    with RecordFile(journal, sync) as file:
        if earlier is None:
            file.append(
                "header",
                format=FORMAT,
                participant=schedule.participant,
                session=schedule.session,
                cell=schedule.cell_number,
                seed=schedule.seed,
                simulated=observer is not None,
                calibrated=rig.calibration is not None,
                planned_sessions=study.session_count,
                planned_trials=study.session_trials,
                cells=[cell(study, number).label for number in range(cell_count(study))],
                factors=study.varied,
                versions=versions(),
                study=study.model_dump(mode="json"),
                rig=rig.model_dump(mode="json"),
                observer=observer and observer.model_dump(mode="json"),
            )
        ledger = Ledger(layout, schedule, file, earlier.attempts if earlier else ())
        ledger.write("start", versions=versions(), **sitting)
        try:
            yield ledger
        except BaseException as error:
            with suppress(OSError):
                ledger.write("stop", reason="quit" if isinstance(error, KeyboardInterrupt) else "error")
            raise
        else:
            ledger.write("stop", reason="finished" if ledger.done == study.session_trials else "quit")
        finally:
            export_trials(journal, remark)


def export_trials(journal: Path, remark: Remark) -> bool:
    """Write trials.csv beside a journal. The journal is the record, so a failure here stops nothing."""
    path = journal.with_name("trials.csv")
    try:
        if session := read_session(journal):
            write_csv(trial_table([session]), path)
    except OSError as error:
        remark(
            f"{path} is out of date: {error.strerror}. Every trial is in the journal. If a spreadsheet has the "
            "file open, close it; then run `huelab export`."
        )
        return False
    return True
