"""Draw the headline ratios of the scoreboard: python -m benchmarks.chart [SCOREBOARD JSON]"""

import json
import sys
from pathlib import Path

from benchmarks import libraries as lib
from benchmarks import results


def draw(board):
    records = [r for r in board["cases"].values() if r["group"] == "headline" and "ratio" in r]
    records.sort(key=lambda record: record["ratio"])
    ratios, machine = [record["ratio"] for record in records], board["hardware"]
    figure = lib.figure.Figure(figsize=(9, 1.2 + 0.27 * len(records)), layout="constrained")
    ax = figure.subplots()
    names = [f"{record['name']}, {record['rows']:,} rows" for record in records]
    bars = ax.barh(names, [ratio - 1 for ratio in ratios], left=1, height=0.7, color="#0072B2")
    for bar, record in zip(bars, records, strict=True):
        text = f"{record['ratio']:.1f}× {record['peers'][record['fastest']]['library']}"
        anchor = (max(record["ratio"], 1), bar.get_center()[1])
        ax.annotate(text, anchor, (4, 0), textcoords="offset points", va="center", fontsize=9)
    ax.axvline(1, color="0.2", linewidth=0.8)
    ax.set(xscale="log", xlim=(min(1, 0.9 * ratios[0]), 3 * ratios[-1]), ylim=(-0.6, len(records) - 0.4))
    ticks = [
        tick
        for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200)
        if min(1, ratios[0]) <= tick <= 3 * ratios[-1]
    ]
    ax.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    ax.minorticks_off()
    ax.tick_params(axis="y", length=0, labelsize=9)
    ax.spines[["top", "right", "left"]].set_visible(False)
    level = board["level"]
    cores = f"{machine['num_cpu']} {level['processor']} cores of {machine['cpu']}, {level['fastlogit']}"
    ax.set_xlabel(f"Fastest peer's time ÷ fastlogit's ({cores})")
    figure.suptitle("Speed beside the fastest peer, at equal accuracy")
    return figure


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else results.FOLDER / "scoreboard.json"
    draw(json.loads(path.read_text())).savefig(picture := path.with_name("scoreboard.png"), dpi=120)
    print(picture)
