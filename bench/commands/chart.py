"""The chart on the performance page."""

from pathlib import Path

from matplotlib.figure import Figure


def draw_speed_ups(ratios: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    names = list(ratios["fp32"])
    for offset, (storage, by_model) in zip((-0.2, 0.2), ratios.items(), strict=True):
        bars = axes.barh(
            [i + offset for i in range(len(names))],
            [by_model[n] for n in names],
            0.4,
            label=f"{storage} output",
        )
        axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("Times as fast as ncnnoptimize, verification included")
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=110)
