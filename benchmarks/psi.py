"""`Psi` beside PsychoPy's PsiHandler, on the same grid, function and answers."""

import warnings

import numpy as np
from scipy.special import ndtr
from timing import seconds

from huelab.tasks import Psi

TRIALS = 80
LAPSE = 0.04


def compare(stimuli: int, thresholds: int, slopes: int) -> None:
    from psychopy.data import PsiHandler

    ranges = [(1, 180), (5, 100), (12, 70)]
    x, alpha, beta = (np.linspace(*ends, n) for ends, n in zip(ranges, (stimuli, thresholds, slopes), strict=True))
    table = (0.5 + 0.5 * ndtr((x[:, None, None] - alpha[:, None]) / beta)) * (1 - LAPSE) + LAPSE / 2
    luck = np.random.default_rng(0).random(TRIALS)
    chosen: dict[str, list[float]] = {}

    def answer(trial: int, stimulus: float) -> bool:
        return bool(luck[trial] < 0.5 + 0.48 * ndtr((stimulus - 40) / 25))

    def ours() -> None:
        psi, chosen["ours"] = Psi(table), []
        for trial in range(TRIALS):
            index = psi.next()
            psi.update(index, correct=answer(trial, x[index]))
            chosen["ours"].append(x[index])

    def theirs() -> None:
        steps = (grid[1] - grid[0] for grid in (x, alpha, beta))
        handler, chosen["theirs"] = PsiHandler(TRIALS, *ranges, *steps, delta=LAPSE), []
        for trial, stimulus in enumerate(handler):
            handler.addResponse(int(answer(trial, stimulus)))
            chosen["theirs"].append(stimulus)

    with warnings.catch_warnings(action="ignore"):
        peer, own = seconds(theirs, 2), seconds(ours, 7)
    same = np.isclose(chosen["ours"], chosen["theirs"]).sum()
    print(
        f"Psi, {stimuli} × {thresholds} × {slopes}, with set-up: {1000 * own / TRIALS:.3f} ms a trial, "
        f"{peer / own:.0f}× PsiHandler; the same stimulus on {same} of {TRIALS} trials"
    )


def main() -> None:
    for grid in [(40, 20, 10), (180, 36, 10), (180, 60, 30), (360, 100, 50)]:
        compare(*grid)


if __name__ == "__main__":
    main()
