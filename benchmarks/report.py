"""Tables and a chart from stored results."""

from collections import defaultdict
from typing import NamedTuple

COLUMNS = ["Case", "mixwell", "Peer", "Peer's", "Ratio", "Target", "Limit"]


class Comparison(NamedTuple):
    """One cell against one of its targets."""

    record: dict
    against: str  # a peer, or "fastest"
    peer: str
    target: float

    @property
    def ratio(self):
        return self.record["peers"][self.peer] / max(self.record["ours"], 1e-300)

    @property
    def missed(self):
        return self.ratio < self.target


def comparisons(record):
    """Those with an absent peer are left out."""
    peers, target = record["peers"], record["target"]
    for against, least in (target if isinstance(target, dict) else {"fastest": target}).items():
        peer = min(peers, key=peers.get, default=None) if against == "fastest" else against
        if peer in peers:
            yield Comparison(record, against if len(peers) > 1 else peer, peer, least)


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _qualifier(group, work):
    """A cell with a target of its own is told apart by the end of its case."""
    cases, all_cases = ({c.record["case"] for c in some} for some in (group, work))
    return ", " + cases.pop().split(", ")[-1] if len(cases) == 1 < len(all_cases) else ""


def by_target(records):
    """The comparisons of each row of the summary, by work, peer and target."""
    found = (c for r in records if r["is_target"] for c in comparisons(r))
    return {
        (name + _qualifier(group, work), *key): group
        for name, work in grouped(found, lambda c: c.record["name"]).items()
        for key, group in grouped(work, lambda c: (c.against, c.target)).items()
    }


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def quantity(value, unit):
    if value is None:
        return ""
    if unit == "B":
        return f"{number(value / 1e6)} MB"
    steps = [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]
    prefix, size = next((step for step in steps if value >= step[1]), ("ns", 1e-9))
    return f"{number(value / size)} {prefix}{unit[1:]}"


def span(group):
    ends = (number(end(c.ratio for c in group)) + "×" for end in (min, max))
    return " to ".join(dict.fromkeys(ends))


def rows(records, missed):
    """A row of `COLUMNS` for each comparison. `missed` formats the ratio of a miss."""
    for record in records:
        ours, limit = (quantity(record[key], record["unit"]) for key in ("ours", "limit"))
        found = grouped(comparisons(record), lambda c: c.peer).values()
        if not found:
            yield [record["case"], ours, "", "", "", "", limit]
        for i, c in enumerate(max(group, key=lambda c: c.target) for group in found):
            ratio = (missed if c.missed else "{}").format(number(c.ratio) + "×")
            theirs = [c.peer, quantity(record["peers"][c.peer], record["unit"])]
            case, mine, floor = ("", "", "") if i else (record["case"], ours, limit)
            yield [case, mine, *theirs, ratio, number(c.target) + "×", floor]


def as_text(records):
    lines = []
    groups = grouped(records, lambda r: (not r["is_target"], r["name"]))
    for (in_matrix, name), group in sorted(groups.items(), key=lambda item: item[0][0]):
        table = [COLUMNS, *rows(group, "{} MISS")]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["", name if in_matrix else f"{name} (target)"]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    missed = sum(any(c.missed for c in comparisons(r)) for r in records)
    return "\n".join([*lines, "", f"{missed} of {len(records)} cells miss a target."])


def _markdown_table(header, body):
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *body]
    )


def _misses(group):
    cases = dict.fromkeys(c.record["case"] for c in group if c.missed)
    if len(cases) == len(group):
        return "all"
    return "; ".join(cases) if len(cases) < 3 else f"{len(cases)} of {len(group)} cells"


def as_markdown(records, machine):
    summary = [
        [name, against, f"{number(target)}×", span(group), _misses(group)]
        for (name, against, target), group in by_target(records).items()
    ]
    parts = [
        "## Targets",
        "![Each cell's ratio, beside its target](performance.svg)",
        _markdown_table(["Work", "Against", "Target", "Measured", "Missed"], summary),
        "## Every cell",
        "Ratios in bold miss their target. Open a line for its table.",
    ]
    for name, group in grouped(records, lambda r: r["name"]).items():
        found = [c for record in group for c in comparisons(record)]
        missed = sum(any(c.missed for c in comparisons(record)) for record in group)
        title = f"{name}: {span(found)}" if found else name
        title += f", {missed} of {len(group)} missed" if missed else ""
        table = _markdown_table(COLUMNS, rows(group, "**{}**"))
        parts += [f"<details><summary>{title}</summary>", table, "</details>"]
    return "\n\n".join([*parts, "## Measured on", "\n".join(f"- {line}" for line in machine)])


def draw_chart(records, path):
    import matplotlib
    from matplotlib.figure import Figure

    groups = by_target(record for record in records if record["unit"] != "B")
    figure = Figure((9, 1 + 0.24 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for y, ((_, _, target), group) in enumerate(groups.items()):
        colours = ["tab:red" if c.missed else "tab:blue" for c in group]
        axes.scatter([c.ratio for c in group], [y] * len(group), 18, colours, alpha=0.7, lw=0)
        axes.plot(target, y, "k|", markersize=11)
    axes.set_yticks(range(len(groups)), [f"{name} / {against}" for name, against, _ in groups])
    axes.set(xscale="log", ylim=(len(groups), -1))
    axes.set_xlabel("Peer's time / mixwell's; a bar marks the target")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(labelsize=8, left=False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mixwell"}):
        figure.savefig(path, metadata={"Date": None})
