"""Reading a session's journal and a study's enrolment. docs/data.md defines both formats."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import InputError

FORMAT = 1
JOURNAL = "journal.jsonl"
ENROLMENT = "enrolment.jsonl"

_TAIL_BYTES = 32_768  # several times the longest record

Record = dict[str, Any]

# Facts about the whole session, which every row of the trial table repeats.
IDENTITY = ("participant", "session", "simulated", "calibrated")

_KEYS = {
    "header": {"format"},
    "attempt": {"done", "time", "outcome", "practice", "trial"},
    **{kind: {"done", "time"} for kind in ("start", "note", "stop")},
    "enrol": {"participant", "cell", "simulated"},
    **{kind: {"participant"} for kind in ("details", "withdraw")},
}
_HEADER_KEYS = {*IDENTITY, "study", "rig", "observer", "cell", "seed", "factors", "planned_trials", "time"}


def read_records(path: Path) -> list[Record]:
    """Every record of an append-only file. Empty lines, which an editor may add, are passed over."""
    lines = whole_records(path.read_bytes()).splitlines()
    filled = [line for line in lines if line.strip()]
    with suppress(ValueError):
        # Parsed as one list, the records share their keys, which halves the time and the memory.
        records: list[Record] = json.loads(b"[%b]" % b",".join(filled))
        if len(records) == len(filled) and all(map(_is_record, records)):
            return records
    return [_parse(line, path, number) for number, line in enumerate(lines, 1) if line.strip()]


def whole_records(content: bytes) -> bytes:
    """A file's content without a last line that a crash left incomplete."""
    last = content.rstrip().rfind(b"\n") + 1
    return content if _record_in(content[last:]) else content[:last]


def _is_record(value: object) -> bool:
    return isinstance(value, dict) and _KEYS.get(str(value.get("type")), {"type"}) <= value.keys()


def _record_in(line: bytes) -> Record | None:
    try:
        record: Record = json.loads(line)
    except ValueError:
        return None
    return record if _is_record(record) else None


def _damaged(path: Path, place: str, cause: str) -> InputError:
    return InputError(f"{path}, {place}: {cause}. Restore the file from a copy.")


def _parse(line: bytes, path: Path, number: int | str) -> Record:
    if record := _record_in(line):
        return record
    raise _damaged(path, f"line {number}", "not a record that huelab wrote")


def _check_header(header: Record, path: Path) -> Record:
    if header["type"] != "header" or not isinstance(header["format"], int):
        raise _damaged(path, "line 1", "not a journal's header")
    if header["format"] > FORMAT:
        raise InputError(f"{path}: journal format {header['format']} needs a newer huelab than this one.")
    if missing := _HEADER_KEYS - header.keys():
        raise _damaged(path, "line 1", f"the header lacks '{min(missing)}'")
    return header


def _check_count(records: list[Record], path: Path) -> None:
    """Each attempt says how many trials are done, so a line that was removed, doubled or edited shows."""
    done = 0
    for number, record in enumerate(records, 2):
        if record["type"] == "attempt":
            done += _is_trial(record)
            if record["done"] != done:
                cause = f"it says that {record['done']} trials were done, but the lines so far hold {done}"
                raise _damaged(path, f"line {number}", cause)


def _is_trial(attempt: Record) -> bool:
    return attempt["outcome"] == "completed" and not attempt["practice"]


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
        return [identity | attempt["trial"] for attempt in self.attempts if _is_trial(attempt)]

    @property
    def done(self) -> int:
        return int(self.records[-1]["done"]) if self.records else 0

    @property
    def finished(self) -> bool:
        return self.done >= int(self.header["planned_trials"])


def read_session(path: Path) -> Session | None:
    """The session in a journal, or None where a crash came before its header was written."""
    if not (records := read_records(path)):
        return None
    session = Session(path, _check_header(records[0], path), records[1:])
    _check_count(session.records, path)
    return session


def glance_at(path: Path) -> Session | None:
    """As `read_session`, but with the last record only, and as quick for a long journal as for a short one."""
    with path.open("rb") as file:
        first = file.readline()
        file.seek(max(len(first), path.stat().st_size - _TAIL_BYTES))
        tail = file.read()
    if not tail and not _record_in(first):
        return None
    last = whole_records(tail).rstrip().splitlines()[-1:]
    header = _check_header(_parse(first, path, 1), path)
    return Session(path, header, [_parse(line, path, "before last") for line in last])


def study_folder_of(session_file: Path) -> Path:
    """From <study>/sub-007/ses-1/<file>."""
    return session_file.resolve().parent.parent.parent


def read_enrolment(study_folder: Path) -> dict[str, Record]:
    """Each participant's latest details, in order of enrolment. `withdrawn` holds a reason, if any."""
    people: dict[str, Record] = {}
    if (study_folder / ENROLMENT).exists():
        for record in read_records(study_folder / ENROLMENT):
            people.setdefault(record["participant"], {}).update(record)
    return people
