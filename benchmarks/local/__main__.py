"""Print each measurement as a row of a Markdown table, and exit non-zero if a target is missed."""

import sys

from benchmarks.local import measure

print("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|")
all_met = True
for *cells, met in measure():
    print(f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |", flush=True)
    all_met &= met
sys.exit(not all_met)
