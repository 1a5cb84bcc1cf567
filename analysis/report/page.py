"""Writing sections out: one self-contained page, and its tables and figures as files beside it."""

import re
import warnings
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import jinja2
import pandas as pd

from ..bayes.labels import describe_bf, format_bf
from ..progress import Progress
from ..tables import refuse_overwrite, write_csv
from .blocks import Block, Chart, Section, Table
from .style import house_style, stamp_simulated
from .words import MISSING, number, side_of

PAGE = "report.html"
_LINK = re.compile(r'href="((?:tables|figures)/[\w%-]+\.(?:csv|svg|pdf))"')


def write_page(
    page: Path, title: str, blocks: Sequence[Block], *, simulated: bool, inputs: Sequence[Path], progress: Progress
) -> None:
    """Write the page, with tables/ and figures/ in its folder. Its last version's own files go."""
    everything = list(_walk(blocks))
    stems = _stems(everything, Table, "tables") | _stems(everything, Chart, "figures")
    tables = [block for block in everything if isinstance(block, Table)]
    charts = [block for block in everything if isinstance(block, Chart)]
    links = [f"{stems[id(table)]}.csv" for table in tables]
    links += [f"{stems[id(chart)]}.{suffix}" for chart in charts for suffix in ("svg", "pdf")]
    out = page.parent
    for path in (page, *(out / link for link in links)):
        refuse_overwrite(path, inputs)
    earlier = set(map(unquote, _LINK.findall(page.read_text("utf-8", "replace")))) if page.exists() else set()

    for table in tables:
        marked = table.frame.assign(simulated=True) if simulated else table.frame
        write_csv(marked, out / f"{stems[id(table)]}.csv")
    images = {}
    for done, chart in enumerate(charts):
        progress(done, len(charts))
        images[id(chart)] = _save(chart, out / stems[id(chart)], simulated)
    progress(len(charts), len(charts))

    numbers = {id(chart): place for place, chart in enumerate(charts, 1)}
    anchors = _stems(everything, Section, "")
    html = _template().render(
        title=title,
        blocks=blocks,
        simulated=simulated,
        link=lambda block: quote(stems[id(block)]),
        anchor=lambda block: anchors[id(block)].lstrip("/").lower(),
        image=lambda block: images[id(block)],
        figure_number=lambda block: numbers[id(block)],
    )
    page.write_text(html, "utf-8")
    for link in earlier - set(links):
        if (stale := out / link).exists() and not any(stale.samefile(path) for path in inputs):
            stale.unlink()


def _walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from _walk(block.blocks)


def _stems(blocks: Sequence[Block], kind: type[Table | Chart | Section], folder: str) -> dict[int, str]:
    """A name for each block that is safe in a path and a link, and its own on a disk that ignores case."""
    stems = {}
    uses: Counter[str] = Counter()
    for block in blocks:
        if isinstance(block, kind):
            name = block.title if isinstance(block, Section) else block.name
            stem = re.sub(r"\W+", "-", name).strip("-")[:100] or "data"
            uses[stem.casefold()] += 1
            # No stem has two hyphens together, so a numbered one cannot meet another.
            repeat = f"--{uses[stem.casefold()]}" if uses[stem.casefold()] > 1 else ""
            stems[id(block)] = f"{folder}/{stem}{repeat}"
    return stems


def _save(chart: Chart, stem: Path, simulated: bool) -> str:
    """Write the SVG and the PDF, and return the SVG as a data URL."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    with house_style(), warnings.catch_warnings():
        # A label in another script is whole in the SVG, where the browser chooses the font.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = chart.draw()
        if simulated:
            stamp_simulated(figure)
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return f"data:image/svg+xml;base64,{b64encode(stem.with_suffix('.svg').read_bytes()).decode()}"


def _cell(value: Any) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else number(value)
    return str(value)


def _template() -> jinja2.Template:
    def source(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(source),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "bf": format_bf,
        "evidence": describe_bf,
        "cell": _cell,
        "side": side_of,
        "kind": lambda block: type(block).__name__,
    }
    return environment.get_template("page.html")
