"""A new project's engine, from its settings or from an uploaded file. This may take seconds."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from nextbest.auctions import Auction
from nextbest.bandits import METHODS, Auto, Bandit
from nextbest.bandits.frames import read_items
from nextbest.bandits.packing import find_features
from nextbest.core import values
from nextbest.core.errors import InputError, listing, show
from nextbest.core.saving import Archive
from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.experiments import Experiment
from nextbest.experiments.replay import replay
from nextbest.news import FrontPage
from nextbest.service.events import encode
from nextbest.service.experiment_upload import ExperimentUpload, rename_options
from nextbest.service.figures import Figures
from nextbest.service.jobs import JOBS
from nextbest.service.specs import (
    DAY,
    AuctionSpec,
    BanditSpec,
    DiagnosisSpec,
    ExperimentSpec,
    FrontPageSpec,
    Spec,
)
from nextbest.tables import read_table

S = TypeVar("S", bound=Spec)
Format = Literal["nextbest", "yaml", "csv", "tsv", "xlsx", "parquet", "arff"]
Kind = Literal["bandit", "experiment", "diagnosis"]
_SAVED_BANDIT_SETTINGS = ("reward_range", "default_reward", "floor", "deployment")


class Made(msgspec.Struct):
    """All that a project starts with."""

    spec: Spec
    engine: bytes
    history: Figures = msgspec.field(default_factory=Figures)
    notes: list[str] = []
    """which rows of an uploaded table were left out, summed or converted"""


def _arguments(spec: Spec, *left_out: str) -> dict[str, Any]:
    given = msgspec.structs.asdict(spec)
    return {key: given[key] for key in given.keys() - {"retention_days", *left_out}}


@contextmanager
def _as_file(data: bytes, format: str) -> Iterator[Path]:
    """The readers take paths. The request chooses no part of this one but a known extension."""
    with tempfile.TemporaryDirectory(prefix="nextbest-") as folder:
        path = Path(folder) / f"upload.{format}"
        path.write_bytes(data)
        try:
            yield path
        except InputError as error:
            raise type(error)(str(error).replace(str(path), "the file")) from None


def _diagnosis(spec: DiagnosisSpec) -> DiagnosisModel:
    if spec.yaml is not None and spec.cases is None:
        with _as_file(spec.yaml.encode(), "yaml") as path:
            return DiagnosisModel.from_yaml(path)
    if spec.cases is None or spec.yaml is not None:
        raise InputError("a diagnosis needs either yaml or cases; or upload a file")
    return DiagnosisModel.fit(spec.cases, spec.target)


def build(spec: Spec) -> Any:
    """The engine that settings describe."""
    if isinstance(spec, BanditSpec):
        return Bandit(**_arguments(spec))
    if isinstance(spec, AuctionSpec):
        return Auction(**_arguments(spec))
    if isinstance(spec, FrontPageSpec):
        return FrontPage(**_arguments(spec))
    if isinstance(spec, DiagnosisSpec):
        return fitted(spec, _diagnosis(spec))
    if (spec.arms is None) == (spec.actions is None):
        raise InputError("an experiment needs arms")
    return Experiment(spec.arms or spec.actions or (), **_arguments(spec, "arms", "actions"))


def from_spec(spec: Spec) -> Made:
    """A project from its settings."""
    return Made(spec, build(spec).to_bytes())


def deployable(spec: Spec, data: bytes) -> bytes:
    """A saved model as a project would serve it."""
    return bytes(fitted(spec, JOBS[type(spec)].saved.from_bytes(data)).to_bytes())


def _check_compatible(spec: BanditSpec, model: Bandit) -> None:
    """Raise `InputError` unless what `model` has learned applies to the project."""
    if model.reward_range != spec.reward_range:
        low, high = spec.reward_range
        raise InputError(
            f"the model's rewards range over {model.reward_range}, and the project's over "
            f"{spec.reward_range}: train it with --reward-range {low:g} {high:g}"
        )
    result = model.result()
    method = values.pick("method", spec.method, METHODS).name
    if method not in (Auto.name, result.method):
        raise InputError(
            f"the model's method is {result.method!r}, and the project's is {method!r}: train it "
            f"with --method {method}"
        )
    names = dict.fromkeys(map(str, [*model.actions, *(item.name for item in result.items)]))
    if spec.actions and names and names.keys().isdisjoint(map(str, spec.actions)):
        raise InputError(
            f"the model's items, {listing(names)}, include none of the project's, "
            f"{listing(spec.actions)}"
        )


def _apply_settings(spec: BanditSpec, model: Bandit) -> Bandit:
    """Return a bandit with what `model` has learned, and the project's items and settings.

    An item for which the project has no features gets those with which the model was trained.
    """
    _check_compatible(spec, model)
    options = _arguments(spec, "actions", "method", "reward_range", "seed")
    if spec.actions:
        trained = model.actions
        given = spec.actions if isinstance(spec.actions, dict) else dict.fromkeys(spec.actions)
        actions = {
            name: each or find_features(trained, name) or each for name, each in given.items()
        }
        options["actions"] = spec.actions if actions == given else actions
    return model.copy(**options)


def fitted(spec: Spec, engine: Any) -> Any:
    """A model as a project serves it, if it suits the settings."""
    if isinstance(spec, BanditSpec):
        return _apply_settings(spec, engine)
    if isinstance(spec, DiagnosisSpec):
        Diagnosis(engine, spec.method, spec.target_confidence, spec.budget).result()
    return engine


def from_upload(
    data: bytes, format: Format, kind: Kind | None, target: str, experiment: ExperimentUpload
) -> Made:
    """A project from a saved model, a YAML model, or a table."""
    spec: Spec
    if format == "nextbest":
        spec, engine = _from_saved(Archive(data, "the file"))
        return Made(spec, fitted(spec, engine).to_bytes())
    with _as_file(data, format) as path:
        if format == "yaml" or kind == "diagnosis":
            spec = DiagnosisSpec(target=target)
            read = DiagnosisModel.from_yaml if format == "yaml" else None
            model = read(path) if read else DiagnosisModel.fit(path, target)
            return Made(spec, fitted(spec, model).to_bytes())
        if kind == "experiment":
            try:
                return from_periods(path, **experiment.get_replay_arguments())
            except InputError as error:
                raise type(error)(rename_options(str(error))) from None
        if kind is None:
            raise InputError("a table needs kind: diagnosis, experiment or bandit")
        return from_spec(BanditSpec(actions=_items(path)))


def from_periods(path: Path, **settings: Any) -> Made:
    """An experiment that goes on from a table of what has happened so far."""
    past = replay(path, complete=True, seed=None, window=DAY, **settings)
    made = Made(_spec_of(past.experiment), past.experiment.to_bytes(), notes=past.notes)
    for visitors in past.visitors:
        made.history.add_period(0, 0.0, zip(past.experiment.arms, visitors, strict=True))
    return made


def _from_saved(archive: Archive) -> tuple[Spec, Any]:
    if archive.kind == "bandit":
        bandit = archive.restore(Bandit, {})
        actions, method = list(bandit.actions), bandit.result().method
        settings = {key: bandit._options()[key] for key in _SAVED_BANDIT_SETTINGS}
        settings |= {"window": bandit.window} if bandit.window else {}
        return _checked(BanditSpec, actions=actions, method=method, **settings), bandit
    if archive.kind == "experiment":
        test = archive.restore(Experiment, {})
        return _spec_of(test), test
    if archive.kind == "front-page":
        front = archive.restore(FrontPage, {})
        if front.window is None:
            raise InputError("a front page needs a window in order to be served")
        return _checked(FrontPageSpec, **front.settings), front
    if archive.kind != "diagnosis-model":
        raise InputError(f"a saved {show(archive.kind)} cannot be served")
    return DiagnosisSpec(), archive.restore(DiagnosisModel, {})


def _spec_of(test: Experiment) -> ExperimentSpec:
    settings = msgspec.structs.asdict(test.settings)
    shared = {key: settings[key] for key in settings.keys() & ExperimentSpec.__struct_fields__}
    return _checked(ExperimentSpec, arms=list(test.arms), **shared)


def _checked(kind: type[S], **settings: Any) -> S:
    """Settings that come from a file must be ones that the service could be given."""
    try:
        return msgspec.json.decode(encode(kind(**settings)), type=kind)
    except msgspec.ValidationError as error:
        raise InputError(f"the file's settings cannot be served: {error}") from None


def _items(path: Path) -> dict[str, Any]:
    """A row for each item: its name, and then its features."""
    table = read_table(path)
    items, _ = read_items(table, table.columns[0])
    return {str(name): features for name, features in items.items()}
