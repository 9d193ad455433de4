"""A measured figure, and how it is judged and printed."""

from typing import NamedTuple


class Figure(NamedTuple):
    """`must` and `aim` bound the ratio to the peer, or without a peer the figure itself."""

    what: str
    ours: float
    peer: float | None = None
    must: float | None = None
    aim: float | None = None
    more_is_better: bool = False

    def cells(self):
        judged = self.ours if self.peer is None else self.ours / self.peer
        beside = ["", ""] if self.peer is None else [_rounded(self.peer), f"{_rounded(judged)}×"]
        bounds = (self._verdict(judged, bound) for bound in (self.must, self.aim))
        return [self.what, _rounded(self.ours), *beside, *bounds]

    def _verdict(self, judged, bound):
        if bound is None:
            return ""
        met = judged >= bound if self.more_is_better else judged <= bound
        sign, unit = "≥" if self.more_is_better else "≤", "" if self.peer is None else "×"
        return f"{sign} {bound:,g}{unit}, {'met' if met else 'missed'}"


def _rounded(number):
    return f"{float(f'{number:.3g}'):,.10g}"


def print_figures(figures):
    print("| What | Trodden | Beside | Ratio | Must | Aim |\n" + "|---" * 6 + "|")
    for figure in figures:
        print(f"| {' | '.join(figure.cells())} |")
