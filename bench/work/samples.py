"""A simulated table of any size for each kind of input. Nothing was tuned on them."""

import numpy as np
import polars as pl

RANDOM = np.random.default_rng(2027)


def cases(size: int) -> pl.DataFrame:
    causes = RANDOM.integers(12, size=size)
    answers = RANDOM.random((size, 30)) < RANDOM.beta(0.4, 0.8, (12, 30))[causes]
    return pl.DataFrame(answers.astype(int)).with_columns(y=causes)


def pool(size: int) -> pl.DataFrame:
    rows = RANDOM.normal(size=(size, 20)).round(4)
    labels = [str(row[0] + row[1] > 0) if at < 30 else None for at, row in enumerate(rows)]
    return pl.DataFrame(rows).with_columns(label=pl.Series(labels))


def visitors(size: int) -> pl.DataFrame:
    arms, days = RANDOM.integers(4, size=size), np.arange(size) * 28 // size
    return pl.DataFrame({"day": days, "arm": arms, "converted": RANDOM.random(size) < 0.05})


def log(size: int) -> pl.DataFrame:
    shown, ages = RANDOM.integers(10, size=size), RANDOM.integers(18, 70, size)
    rewards = (RANDOM.random(size) < 0.03 + 0.05 * (shown == ages // 10)).astype(int)
    context = {"age": ages, "city": RANDOM.choice([f"city {at}" for at in range(50)], size)}
    return pl.DataFrame(context | {"action": shown, "reward": rewards}).with_columns(
        probability=0.1
    )


def edges(size: int) -> pl.DataFrame:
    ends = (RANDOM.random((2, size)) ** 2 * (size // 10)).astype(int)
    return pl.DataFrame({"source": ends[0], "target": ends[1]})


def boxes(size: int) -> pl.DataFrame:
    x, y, score = RANDOM.random((3, size)) * [[500], [500], [1]]
    found = pl.DataFrame({"image": np.arange(size) // 100, "x": x, "y": y, "score": score})
    return found.with_columns(width=40, height=40)


def articles(size: int) -> pl.DataFrame:
    stories = RANDOM.zipf(1.3, (size // 10, 12)) % 30_000
    words = RANDOM.permuted(stories[RANDOM.integers(len(stories), size=size)], axis=1)[:, :8]
    return pl.DataFrame({"title": [" ".join(f"w{word}" for word in row) for row in words]})
