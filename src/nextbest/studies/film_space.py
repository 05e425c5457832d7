"""Films as points, from simulated ratings or from a user's own."""

from typing import Any, NamedTuple

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats
from nextbest.diagnosis.regions import distances
from nextbest.tables import read_table

FILMS, VIEWERS, DIMENSIONS, LEAST = 1_682, 943, 10, 40
_VIEWER = ("user_id", "userId", "user", "viewer")
_FILM = ("movie_id", "movieId", "film_id", "item_id", "movie", "film", "item", "title")
_TRAITS = (
    ("funny", "grave"),
    ("fast", "slow"),
    ("romantic", "violent"),
    ("old", "new"),
    ("fantastic", "true to life"),
    ("frightening", "gentle"),
    ("for children", "for adults"),
    ("puzzling", "simple"),
    ("lavish", "low-budget"),
    ("musical", "quiet"),
)


class Films(NamedTuple):
    """The best known come first. Two films are 1 apart on average."""

    names: list[str]
    points: Floats


def _embedded(names: list[str], ratings: Any) -> Films:
    """From films x viewers, with 0 for no rating."""
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).random(min(ratings.shape))
    left, scales, _ = svds(ratings, DIMENSIONS, v0=start)
    points = left * scales
    return Films(names, points / distances(points, points).mean())


def simulated(random: np.random.Generator, count: int) -> Films:
    """Viewers rate the films that they see, and see those that are popular and suit them."""
    traits = random.normal(size=(count, len(_TRAITS)))
    liking = traits @ random.normal(size=(len(_TRAITS), VIEWERS)) / len(_TRAITS) ** 0.5
    fame = np.sort(random.normal(-3.5, 0.8, count))[::-1]
    seen = random.random(liking.shape) < np.exp(fame[:, None] + liking)
    stars = np.rint(3 + liking + random.normal(0, 0.5, liking.shape)).clip(1, 5)
    marked = ((_TRAITS[k][int(row[k] < 0)] for k in np.argsort(-abs(row))[:3]) for row in traits)
    names = [f"film {at} ({', '.join(words)})" for at, words in enumerate(marked, 1)]
    return _embedded(names, stars * seen)


def _titles(path: PathLike) -> dict[str, str]:
    table = read_table(path, expect=_FILM)
    codes, ids = table.categories(table.column(*_FILM), blanks=False)
    titles = table.texts(table.column("title", "name"))
    return {str(ids[code]): title for code, title in zip(codes, titles, strict=True) if title}


def read(path: PathLike, titles: PathLike | None) -> Films:
    """The most rated films of a table of viewer, film and rating. A repeated rating is averaged."""
    from scipy.sparse import csr_array

    table = read_table(path, expect=[*_VIEWER, *_FILM, "rating"])
    viewers, people = table.categories(table.column(*_VIEWER), blanks=False)
    films, ids = table.categories(table.column(*_FILM), blanks=False)
    stars = table.numbers(table.column("rating", "stars", "score"))
    if len(ids) < LEAST or len(people) <= DIMENSIONS or not stars.any():
        raise InputError(
            f"{path} has {len(ids):,} films and {len(people):,} viewers: the study needs ratings "
            f"of at least {LEAST} films by {DIMENSIONS + 1} viewers"
        )
    totals, counts = (csr_array((each, (films, viewers))) for each in (stars, np.ones(len(stars))))
    totals.data /= counts.data
    kept = np.argsort(-np.bincount(films), kind="stable")[:FILMS]
    known = {} if titles is None else _titles(titles)
    if titles is not None and known.keys().isdisjoint(map(str, ids)):
        raise InputError(f"{titles} names none of the films in {path}")
    names = [known.get(str(ids[at]), str(ids[at])) for at in kept]
    unique = [
        f"{name} [{at + 1}]" if names.count(name) > 1 else name for at, name in enumerate(names)
    ]
    return _embedded(unique, totals[kept])
