"""Whole studies sat by simulated observers, through the same sittings and journals as real ones."""

from functools import lru_cache

from ...analysis.errors import InputError
from ...analysis.progress import Progress, no_progress
from ...analysis.remarks import to_stderr
from ...tasks.devices import Devices, Listener
from ...tasks.layout import Layout
from ...tasks.rig import Rig
from ...tasks.study import Study
from ..booking import check_comparable
from ..counterbalance import cell_count
from ..enrolment import enrol_simulated
from ..folders import StudyFolder
from ..schedule import Schedule
from ..session import open_session
from ..sitting import Sitting
from .observer import Observer
from .participant import SimulatedParticipant
from .virtual import NoExperimenter, VirtualDisplay

MAX_TRIALS = 5_000_000
_NOMINAL_HZ = 60
_WORTH_WORKERS = 20_000
"""Trials, below which starting more processes costs more than it saves."""


def simulate(
    layout: Layout,
    observer: Observer,
    folder: StudyFolder,
    participants: int,
    seed: int,
    progress: Progress = no_progress,
) -> list[str]:
    """Add that many simulated participants to a study's folder, with all their sessions, and give their IDs."""
    study = layout.study
    trials = participants * study.session_count * study.session_trials
    if trials > MAX_TRIALS:
        raise InputError(
            f"--participants: {trials:,} trials are over the limit of {MAX_TRIALS:,}. Try `huelab power`."
        )
    check_comparable(folder, study, observer)
    cells = enrol_simulated(folder, participants, cell_count(study))
    if trials < _WORTH_WORKERS:
        results = (_sit_all(layout, observer, folder, *person, seed) for person in cells.items())
    else:
        from joblib import Parallel, delayed

        settings = study.model_dump_json(), layout.rig.model_dump_json()
        jobs = (
            delayed(_sit_in_worker)(*settings, observer, folder, *person, seed) for person in cells.items()
        )
        results = Parallel(n_jobs=-1, return_as="generator")(jobs)
    progress(0, participants)
    for done, _ in enumerate(results, 1):
        progress(done, participants)
    return list(cells)


def virtual_devices(layout: Layout, schedule: Schedule, observer: Observer, *others: Listener) -> Devices:
    display = VirtualDisplay(layout.rig.screen.refresh_hz or _NOMINAL_HZ)
    person = SimulatedParticipant(observer, layout, schedule, display.now)
    display.next_event_s = lambda: min(person.next_event_s, person.eyes.next_event_s)
    return Devices(display, person, NoExperimenter(), person.eyes, (person, *others))


def simulate_session(layout: Layout, observer: Observer, folder: StudyFolder, schedule: Schedule) -> None:
    devices = virtual_devices(layout, schedule, observer)
    size_px = (layout.screen.width_px, layout.screen.height_px)
    sitting = {
        "refresh_hz": 1 / devices.display.frame_s,
        "vsync": True,
        "size_px": size_px,
        "distance_px": round(layout.screen.distance_px, 2),
        "gaze": "simulated",
    }
    journal = folder.journal(schedule.participant, schedule.session)
    with open_session(
        journal, layout, schedule, observer, sitting | {"checks": []}, to_stderr, sync=False
    ) as ledger:
        Sitting(layout, schedule, devices, ledger).run()


def _sit_all(
    layout: Layout, observer: Observer, folder: StudyFolder, participant: str, cell: int, seed: int
) -> str:
    for session in range(1, layout.study.session_count + 1):
        simulate_session(layout, observer, folder, Schedule(layout.study, participant, session, cell, seed))
    return participant


@lru_cache(maxsize=8)
def layout_from_json(study: str, rig: str) -> Layout:
    """For worker processes, which build a layout once and keep it for their later jobs."""
    return Layout(Study.model_validate_json(study), Rig.model_validate_json(rig))


def _sit_in_worker(
    study: str, rig: str, observer: Observer, folder: StudyFolder, participant: str, cell: int, seed: int
) -> str:
    return _sit_all(layout_from_json(study, rig), observer, folder, participant, cell, seed)
