"""Differences between contenders, with confidence intervals.

Two processes under one tracer differ by as much as two tracers do, and for as long as they live.
So a process is one sample, however many rounds it ran.
"""

import math
from statistics import mean, median, variance

# Student's t for a two-sided 95% interval, by degrees of freedom.
T_95 = {1: 12.71, 2: 4.3, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 10: 2.23, 15: 2.13, 30: 2.04}


def t_95(freedom):
    return T_95[max(known for known in T_95 if known <= max(freedom, 1))]


def paired_levels(series):
    """One figure for each process's series of turns, less what each round did to all alike."""
    usual = [median(turns) for turns in series]
    drift = [
        median(turn - level for turn, level in zip(one_round, usual, strict=True))
        for one_round in zip(*series, strict=True)
    ]
    return [median(t - d for t, d in zip(turns, drift, strict=True)) for turns in series]


def by_contender(workers, figures):
    """Gathers the figure of each worker under its contender's name."""
    levels = {}
    for worker, figure in zip(workers, figures, strict=True):
        levels.setdefault(worker.name, []).append(figure)
    return levels


def difference(these, those):
    """The difference of the means, and half the width of Welch's 95% interval."""
    groups = (these, those)
    if min(map(len, groups)) < 2:
        return mean(these) - mean(those), math.inf
    errors = [variance(group) / len(group) for group in groups]
    weight = sum(e**2 / (len(group) - 1) for e, group in zip(errors, groups, strict=True))
    freedom = sum(errors) ** 2 / weight if weight else 1
    return mean(these) - mean(those), t_95(freedom) * math.sqrt(sum(errors))


def mean_of_pairs(differences):
    """Their mean, and half the width of its 95% interval."""
    count = len(differences)
    if count < 2:
        return mean(differences), math.inf
    return mean(differences), t_95(count - 1) * math.sqrt(variance(differences) / count)


def print_table(levels):
    """`levels` maps each contender to a figure for each of its processes."""
    references = [name for name in ("untraced", "cupti", "nsys") if name in levels]
    heads = "".join(f"{'over ' + name:>20}" for name in references)
    print(f"{'':16}{'us':>10}{'ratio':>7}{heads}  processes")
    for name, values in levels.items():
        ratio = mean(values) / mean(levels["untraced"]) if "untraced" in levels else math.nan
        cells = (
            "" if name == other else "{:+.2f} +-{:.2f}".format(*difference(values, levels[other]))
            for other in references
        )
        print(
            f"{name:16}{mean(values):10.2f}{ratio:7.3f}{''.join(f'{cell:>20}' for cell in cells)}"
            f"  {min(values):.2f} to {max(values):.2f}"
        )
