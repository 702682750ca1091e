import numpy as np
import pandas as pd

GAPS = {"missing": "indicator", "special": {"util": [-999]}}


def loans(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "income": random.lognormal(10, 0.5, rows),
            "util": random.random(rows),
            "owner": random.random(rows) < 0.4,
            "grade": random.choice(list("ABC"), rows),
            "zone": [f"z{k}" for k in (20 * random.random(rows) ** 1.5).astype(int)],
        }
    )
    z = 2 * frame.util - frame.age / 30 + (frame.grade == "C") - 0.5 * frame.owner
    frame["bad"] = (random.logistic(size=rows) < z).astype(int)
    frame.loc[::11, "util"], frame.loc[::13, "util"] = np.nan, -999
    return frame
