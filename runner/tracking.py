"""The life of a link to an EyeLink, from before the first trial to the fetched EDF."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..analysis.errors import InputError
from ..analysis.journal import JOURNAL, read_session
from ..analysis.remarks import Remark
from ..tasks.devices import Abort, Devices
from ..tasks.layout import Layout
from ..tasks.rig import Rig, TrackerSettings
from .devices.eyelink_files import EdfFiles, connect
from .folders import StudyFolder
from .ledger import Ledger

if TYPE_CHECKING:
    from .devices.eyelink import EyeLink


def eyelink_of(rig: Rig) -> TrackerSettings | None:
    return rig.tracker if rig.tracker and rig.tracker.kind == "eyelink" else None


def reach(settings: TrackerSettings) -> Any:
    """An open link, or an error that says what to do."""
    try:
        with redirect_stdout(sys.stderr):  # it prints its version
            import pylink
    except ImportError:
        pylink = None
    if not hasattr(pylink, "EyeLink"):
        raise InputError(
            "SR Research's pylink is not installed. Run `pip install sr-research-pylink`; the package that is "
            "named plain `pylink` is unrelated, and must be uninstalled."
        )
    try:
        return connect(settings)
    except RuntimeError as error:
        raise InputError(
            f"No EyeLink answers at {settings.address} ({error}). Start the host's software, and check the cable "
            "and this computer's address on that network."
        ) from None


@contextmanager
def recording(
    settings: TrackerSettings, layout: Layout, devices: Devices, journal: Path, ledger: Ledger, remark: Remark
) -> Iterator["EyeLink"]:
    """However the sitting ends, its EDF is closed and fetched, with any that earlier sittings left on the host."""
    link = reach(settings)
    from .devices.eyelink import EyeLink

    session = read_session(journal)
    files = EdfFiles(journal.parent, session.records if session else (), ledger.note)
    tracker = EyeLink(link, settings, layout, devices, files)
    try:
        try:
            tracker.start()
        except Abort as abort:
            raise InputError(
                f"The EyeLink at {settings.address} could not be set up: {abort.__cause__}"
            ) from None
        yield tracker
    finally:
        tracker.finish()
        files.fetch(tracker.link, remark)
        _hang_up(tracker.link)


def fetch_missing(folder: Path, remark: Remark) -> int:
    """Fetch a session's EDF files that are still on the host, and say how many were missing."""
    session = read_session(folder / JOURNAL) if (folder / JOURNAL).exists() else None
    if session is None:
        raise InputError(f"{folder}: this is not a session's folder, for it has no {JOURNAL}.")
    files = EdfFiles(folder.resolve(), session.records, note=lambda *_, **__: None)
    settings, wanted = eyelink_of(Rig.model_validate(session.header["rig"])), files.missing
    if settings and wanted:
        with StudyFolder(folder.resolve().parents[1]).lock(f"sub-{session.header['participant']}"):
            link = reach(settings)
            try:
                files.fetch(link, remark)
            finally:
                _hang_up(link)
    if files.missing:
        raise InputError(f"{folder}: {', '.join(files.missing)} could not be fetched.")
    return len(wanted)


def probe(settings: TrackerSettings) -> str:
    """The tracker's name for itself."""
    link = reach(settings)
    try:
        return str(link.getTrackerVersionString())
    finally:
        _hang_up(link)


def _hang_up(link: Any) -> None:
    with suppress(RuntimeError):
        link.close()
