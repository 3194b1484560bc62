"""Follow a drifting stream in four ways. Each day is predicted before it is learnt."""

from pathlib import Path

import qkanc

DAYS, WINDOW, DECAY = 60, 3, 0.5

frozen = growing = window = fading = qkanc.compile(Path(__file__).with_name("drift.qkan")).solve()
print(f"RMSE on day  never updated  every day kept  last {WINDOW} days  decay {DECAY}")
for number in range(1, DAYS + 1):
    today = f"day({number})"  # a path or a data frame would do as well
    if number % 10 == 0:
        errors = [model.score(today)["rmse"] for model in (frozen, growing, window, fading)]
        print("{:11}{:15.2f}{:16.2f}{:13.2f}{:11.2f}".format(number, *errors))
    expired = f"day({number - WINDOW})" if number >= WINDOW else None
    growing = growing.update(add=today)
    window = window.update(add=today, remove=expired)
    fading = fading.update(add=today, decay=DECAY)
