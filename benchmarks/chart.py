"""The README's chart: for each decoder, the lead over the fastest peer at every size timed."""

from collections import defaultdict

from matplotlib.figure import Figure

import hornbeam

NOT_PEERS = ("hornbeam", "reference")


def leads(groups):
    """By the decoder that a group is named for, the ratios and which peers were the fastest."""
    found = defaultdict(list)
    for group, times in groups.items():
        peers = {name: time for name, time in times.items() if not name.startswith(NOT_PEERS)}
        if "hornbeam" in times and peers:
            fastest = min(peers, key=peers.get)
            found[group.partition(":")[0]].append((peers[fastest] / times["hornbeam"], fastest))
    return found


def draw(groups, path):
    rows = sorted(leads(groups).items(), key=lambda row: min(row[1]))
    figure = Figure(figsize=(8, 1.2 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, (_, cases) in enumerate(rows):
        ratios = sorted(ratio for ratio, _ in cases)
        axes.plot(ratios, [place] * len(ratios), "o-", color="#2a7f62", linewidth=1)
        span = " to ".join(f"{ratio:.1f}" for ratio in sorted({ratios[0], ratios[-1]})) + "x"
        axes.annotate(span, (ratios[-1], place), (8, 0), textcoords="offset points", va="center")
    names = [f"{name}\nvs {', '.join(sorted({peer for _, peer in cases}))}" for name, cases in rows]
    axes.set_yticks(range(len(rows)), names, fontsize=9)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlim=(0.5, 200), ylim=(-0.5, len(rows) - 0.5))
    axes.set_xlabel(
        f"speed over the fastest peer, a dot for each case ({hornbeam.instruction_set()})"
    )
    axes.axvline(1, color="grey", linewidth=1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
