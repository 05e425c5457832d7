"""The next question by pyAgrum and pgmpy, which have inference but no such call of their own."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.measure import seconds_each
from bench.work import diagnosis_cases as cases


def _five_questions(states: dict[str, Any], gains: Callable[[dict, list], list]) -> float:
    def work() -> int:
        evidence: dict[str, Any] = {}
        for _ in range(5):
            tests = [test for test in states if test not in evidence]
            best = tests[int(np.argmax(gains(evidence, tests)))]
            evidence[best] = states[best][0]
        return 5

    return 1e3 * seconds_each(work)


def pyagrum_table() -> float:
    """A question at 1,100 x 950.

    It knows that tests are independent given the cause, and multiplies pyAgrum's tables. Asking
    the engine for each joint posterior is far slower.
    """
    import pyagrum as gum

    p_yes, _ = cases.troubleshooting("dense")
    network, tests = gum.BayesNet(), [f"t{at}" for at in range(p_yes.shape[1])]
    network.add(gum.RangeVariable("cause", "", 0, len(p_yes) - 1))
    network.cpt("cause").fillWith(1).normalize()
    for test, column in zip(tests, p_yes.T, strict=True):
        network.add(test, 2)
        network.addArc("cause", test)
        network.cpt(test)[:] = np.column_stack([1 - column, column])
    engine = gum.LazyPropagation(network)
    engine.setNumberOfThreads(1)

    def work() -> int:
        engine.setEvidence({tests[0]: int(not engine.hasEvidence(tests[0]))})
        belief = engine.posterior("cause")
        for test in tests[1:]:
            cases.information((network.cpt(test) * belief).toarray())
        engine.eraseAllEvidence()
        return 1

    return 1e3 * seconds_each(work)


def pyagrum_network(name: str, style: str) -> float:
    """The style "joint" asks for each fault with each test, and "clamp" assumes each fault."""
    import pyagrum as gum

    with tempfile.TemporaryDirectory() as folder:
        network = gum.loadBN(cases.network_file(name, folder))
    states = {each: network.variable(each).labels() for each in sorted(network.names())}
    faults = [each for each in states if not network.parents(each)]
    engine = (gum.VariableElimination if style == "joint" else gum.LazyPropagation)(network)
    engine.setNumberOfThreads(1)

    def shared(fault: str, test: str) -> float:
        engine.addJointTarget({fault, test})
        return cases.information(engine.jointPosterior({fault, test}).toarray())

    def joint(evidence: dict, tests: list) -> list:
        engine.setEvidence(evidence)
        return [sum(shared(fault, test) for fault in faults) for test in tests]

    def clamp(evidence: dict, tests: list) -> np.ndarray:
        engine.setEvidence(evidence)
        beliefs = {fault: engine.posterior(fault).tolist() for fault in faults}
        gains = len(faults) * np.array([engine.posterior(test).entropy() for test in tests])
        for fault, belief in beliefs.items():
            for state in np.flatnonzero(belief).tolist():
                engine.setEvidence({**evidence, fault: state})
                gains -= belief[state] * np.array([engine.posterior(t).entropy() for t in tests])
        return gains

    testable = {each: labels for each, labels in states.items() if each not in faults}
    return _five_questions(testable, joint if style == "joint" else clamp)


def pgmpy_network(name: str) -> float:
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    with tempfile.TemporaryDirectory() as folder:
        network = BIFReader(cases.network_file(name, folder)).get_model()
    faults, engine = network.get_roots(), VariableElimination(network)

    def gains(evidence: dict, tests: list) -> list:
        return [
            sum(
                cases.information(engine.query([f, test], evidence, show_progress=False).values)
                for f in faults
            )
            for test in tests
        ]

    return _five_questions({k: v for k, v in network.states.items() if k not in faults}, gains)
