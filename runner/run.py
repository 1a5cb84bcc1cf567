"""A session in a real window: book it, check the rig, open the devices, and sit it."""

import errno
import secrets
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ..analysis.errors import InputError
from ..analysis.remarks import Remark, count
from ..tasks.devices import Devices
from ..tasks.layout import Layout
from ..tasks.rig import Rig
from ..tasks.study import Study
from .booking import check_comparable, check_unchanged, next_session
from .checks import Check, desk_checks, refuse_failures, tracker_checks, window_checks
from .counterbalance import cell_count
from .devices.inputs import MouseGaze
from .devices.window import Window, no_pauses, open_window
from .enrolment import check_participant, enrol, people_in
from .folders import StudyFolder
from .ledger import Ledger
from .schedule import Schedule
from .session import export_trials, open_session, sitting_facts
from .simulation.observer import Observer
from .simulation.participant import SimulatedParticipant
from .sitting import Sitting
from .tracking import eyelink_of, recording


@dataclass(frozen=True)
class Request:
    study: Study
    rig: Rig
    folder: StudyFolder
    participant: str
    seed: int | None = None
    autopilot: Observer | None = None
    resume: bool = False
    same_day: bool = False
    accept_changes: bool = False


def run_session(request: Request, remark: Remark) -> None:
    """Nobody is enrolled, and no journal begun, until every check has passed."""
    study, rig, folder, participant = request.study, request.rig, request.folder, request.participant
    simulated = request.autopilot is not None
    check_participant(people_in(folder), participant, simulated)
    checks = list(desk_checks(study, rig, folder.path))
    refuse_failures(checks, rig)
    with folder.lock(f"sub-{participant}"):
        number, seed = _book(request, remark)
        with open_window(rig) as window:
            checks += window_checks(study, rig, window)
            refuse_failures(checks, rig)
            checks += tracker_checks(rig)
            refuse_failures(checks, rig)
            for check in checks:
                if check.status == "warn":
                    remark(f"Note: {check.name}: {check.finding}.")
            cell = enrol(folder, participant, cell_count(study), simulated)
            schedule = Schedule(study, participant, number, cell, seed)
            remark(
                f"Participant {participant}, session {number} of {study.session_count}. {schedule.cell.label}".strip()
            )
            _sit(request, schedule, window, checks, remark)


def _book(request: Request, remark: Remark) -> tuple[int, int]:
    """The session's number and its seed."""
    study, folder, simulated = request.study, request.folder, request.autopilot is not None
    earlier = folder.sessions(request.participant)
    for session in earlier:
        if not session.records or session.records[-1]["type"] != "stop":
            export_trials(session.path, remark)  # the process was killed before it could
    same_day = request.same_day or simulated
    number, begun = next_session(
        folder, study, request.rig, request.participant, resume=request.resume, same_day=same_day
    )
    if request.autopilot:
        check_comparable(folder, study, request.autopilot)
    elif not begun:
        check_unchanged(folder, study, request.accept_changes)
    if begun and request.seed not in (None, begun.header["seed"]):
        raise InputError(f"{begun.path} was begun with --seed {begun.header['seed']}. Leave --seed out to resume it.")
    if request.seed is not None:
        return number, request.seed
    return number, earlier[-1].header["seed"] if earlier else secrets.randbelow(10**9)


def _devices(request: Request, layout: Layout, schedule: Schedule, window: Window) -> tuple[Devices, str]:
    """Without the EyeLink, which joins once there is a journal to note its files in; and the source of gaze."""
    devices = Devices(window, window.pointer, window.keys)
    if request.autopilot:
        person = SimulatedParticipant(request.autopilot, layout, schedule, window.now, glide_s=window.frame_s)
        window.pointer.unplug()
        return replace(devices, pointer=person, gaze=person.eyes, listeners=(person,)), "simulated"
    kind = request.rig.tracker.kind if request.rig.tracker else "none"
    if kind == "mouse":
        window.show_system_pointer()
        devices = replace(devices, gaze=MouseGaze(window.pointer, window.now))
    return devices, kind


def _sit(request: Request, schedule: Schedule, window: Window, checks: list[Check], remark: Remark) -> None:
    layout = Layout(request.study, request.rig, window.size_px)
    devices, gaze = _devices(request, layout, schedule, window)
    journal = request.folder.journal(schedule.participant, schedule.session)
    facts = sitting_facts(layout, devices, window.refresh.vsync, gaze)
    facts["checks"] = [{"name": c.name, "status": c.status, "finding": c.finding} for c in checks]
    try:
        with ExitStack() as stack:
            ledger = stack.enter_context(open_session(journal, layout, schedule, request.autopilot, facts, remark))
            stack.callback(lambda: remark(summary(ledger, request.study.session_trials)))
            tracker = None
            if settings := eyelink_of(request.rig):
                eyelink = stack.enter_context(recording(settings, layout, devices, journal, ledger, remark))
                devices = replace(devices, listeners=(eyelink, *devices.listeners))
                # On autopilot the tracker records, but there are no eyes for it to calibrate or to watch.
                if not request.autopilot:
                    tracker, devices = eyelink, replace(devices, gaze=eyelink)
            stack.enter_context(no_pauses())
            Sitting(
                layout, schedule, devices, ledger, tracker=tracker, after_block=lambda: export_trials(journal, remark)
            ).run()
    except OSError as error:
        cure = "Free some space" if error.errno == errno.ENOSPC else "Put that right"
        raise InputError(
            f"{journal} cannot be written: {error.strerror}. Every earlier trial is safe in it. "
            f"{cure}, then carry on with --resume."
        ) from None


def summary(ledger: Ledger, planned: int) -> str:
    aborts = ", ".join(f"{n} {cause}" for cause, n in ledger.outcomes.most_common() if cause != "completed")
    dropped = ledger.dropped_frames
    lines = [
        f"{ledger.done} of {count(planned, 'trial')} done. Aborted attempts: {aborts or 'none'}.",
        f"Dropped frames: {sum(dropped)}, in {sum(map(bool, dropped))} of {count(len(dropped), 'attempt')}.",
    ]
    return "\n".join(lines + ["To carry on, run the same command with --resume."] * (ledger.done < planned))
