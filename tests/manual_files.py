"""Simulated files under the names that the manual's commands use."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from nextbest import examples
from tests.test_fuzz import FEED, VOC

_COPIES = {
    "visitors.csv": "shop-offers",
    "edges.csv": "referrals-simulated",
    "articles.csv": "articles-simulated",
}


def write():
    """Put them all in the current folder."""
    random = np.random.default_rng(0)
    for name, example in _COPIES.items():
        shutil.copy(examples.path(example), name)
    pool = pl.read_csv(examples.path("messages-simulated"))
    labels = pl.Series(["bug", "delivery", "bug", *[None] * (len(pool) - 3)])
    pool.with_columns(label=labels).write_csv("pool.csv")
    viewers, films = np.divmod(np.arange(60 * 40), 40)
    ratings = {"userId": viewers, "movieId": films, "rating": random.integers(1, 6, len(films))}
    pl.DataFrame(ratings).write_csv("ratings.csv")
    titles = {"movieId": range(40), "title": [f"Film {at}" for at in range(40)]}
    pl.DataFrame(titles).write_csv("movies.csv")
    Path("reached.txt").write_text("c01\nc06\n")
    Path("feeds").mkdir()
    for name in ("feeds/wire.rss", "feed.xml"):
        Path(name).write_text(FEED)

    answers = random.integers(2, size=(80, 3))
    causes = np.array(["fan", "cable", "power"])[answers[:, 0] + answers[:, 1]]
    pl.DataFrame(answers, ["light", "noisy", "heat"]).with_columns(cause=causes).write_csv(
        "tickets.csv"
    )

    days = {
        "date": [f"2027-01-{4 + at // 2:02}" for at in range(20)],
        "arm": ["current", "new"] * 10,
    }
    counts = {
        name: random.binomial(1_500, p, 20)
        for name, p in (("conversions", 0.05), ("guardrail", 0.01))
    }
    test = pl.DataFrame(days | {"visitors": [1_500] * 20} | counts)
    test.write_csv("test.csv")
    archive = {"test_id": ["51436061220cb800020001e7"] * 2, "arm": ["a", "b"], "rate": [0.02, 0.04]}
    pl.DataFrame(archive).write_csv("archive.csv")

    ages, shown = random.integers(18, 70, 400), random.choice(["x", "y"], 400)
    clicks = ((ages > 40) == (shown == "x")).astype(int)
    log = pl.DataFrame({"age": ages, "action": shown, "probability": [0.5] * 400, "reward": clicks})
    log.write_csv("clicks.csv")
    Path("clicks").mkdir()
    for name in (
        "last-month.parquet",
        "this-month.parquet",
        "clicks/0.parquet",
        "clicks/1.parquet",
    ):
        log.write_parquet(name)
    Path("train.vw").write_text("shared |User age:31\n0:-1:0.5 |Item x\n|Item y\n\n" * 40)

    picture = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(picture).ellipse((50, 50, 150, 150), fill="black")
    Path("photos").mkdir(), Path("boxes").mkdir()
    picture.save("photos/a.png")
    Path("detections.json").write_text(json.dumps([{"image_id": "a", "bbox": [50, 50, 100, 100]}]))
    Path("boxes/a.xml").write_text(VOC.replace("<filename>a", "<filename>a.png"))
