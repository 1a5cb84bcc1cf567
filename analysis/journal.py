"""Reading a session's journal and a study's enrolment. docs/data.md defines both formats."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import InputError

FORMAT = 1
JOURNAL = "journal.jsonl"
ENROLMENT = "enrolment.jsonl"

Record = dict[str, Any]

# Facts about the whole session, which every row of the trial table repeats.
IDENTITY = ("participant", "session", "simulated", "calibrated")


def read_records(path: Path) -> list[Record]:
    """Every whole line of an append-only file.

    A record counts once its newline is on disk, so a last line that a crash cut short is left out.
    """
    return [parse_record(line, path, n) for n, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1)]


def parse_record(line: bytes, path: Path, place: int | str) -> Record:
    try:
        record = json.loads(line)
    except ValueError:
        record = None
    if not isinstance(record, dict) or "type" not in record:
        raise InputError(f"{path}, line {place}: not a record that huelab wrote. Restore the file from a copy.")
    return record


def check_header(header: Record, path: Path) -> Record:
    if header["type"] != "header":
        raise InputError(f"{path}, line 1: not a journal's header. Restore the file from a copy.")
    if header["format"] > FORMAT:
        raise InputError(f"{path}: journal format {header['format']} needs a newer huelab than this one.")
    return header


@dataclass(frozen=True)
class Session:
    """One journal: its header, and every record after it."""

    path: Path
    header: Record
    records: list[Record]

    @property
    def study(self) -> str:
        return str(self.header["study"]["name"])

    @property
    def attempts(self) -> list[Record]:
        """Completed and aborted attempts, practice included."""
        return [record for record in self.records if record["type"] == "attempt"]

    @property
    def trials(self) -> list[Record]:
        """One flat row for each completed trial, without practice."""
        identity = {"study": self.study, "rig": self.header["rig"]["name"]}
        identity |= {key: self.header[key] for key in IDENTITY}
        return [
            identity | attempt["trial"]
            for attempt in self.attempts
            if attempt["outcome"] == "completed" and not attempt["practice"]
        ]

    @property
    def finished(self) -> bool:
        return bool(self.records) and self.records[-1]["done"] >= self.header["planned_trials"]


def read_session(path: Path) -> Session | None:
    """The session in a journal, or None where a crash came before its header was written."""
    records = read_records(path)
    return Session(path, check_header(records[0], path), records[1:]) if records else None


def read_enrolment(study_folder: Path) -> dict[str, Record]:
    """Each participant's latest details, in order of enrolment. `withdrawn` holds a reason, if any."""
    people: dict[str, Record] = {}
    if (study_folder / ENROLMENT).exists():
        for record in read_records(study_folder / ENROLMENT):
            people.setdefault(record["participant"], {}).update(record)
    return people
