"""Splits asks between a learning bucket and a greedy deployment bucket, which teaches nothing."""

from nextbest.bandits.drawing import draw, leaders, mix
from nextbest.bandits.hashing import BAD, menu_keys
from nextbest.bandits.learner import Learner
from nextbest.bandits.packing import Request
from nextbest.core.kernels import Floats, Stream
from nextbest.core.streams import uniform


def compute_probabilities(
    learner: Learner, request: Request, deployment: float
) -> tuple[Floats, Floats]:
    """Return the candidates' probabilities over both buckets, and in the learning bucket."""
    learning = learner.method.weights(request)
    mix(learning, len(learning), learner.floor)
    if not deployment:
        return learning, learning
    greedy = leaders(learner.method.scores(request))
    return (1 - deployment) * learning + deployment * greedy, learning


def draw_from_buckets(
    learner: Learner, request: Request, deployment: float, stream: Stream
) -> tuple[int, float, float]:
    """Draw a candidate of an unchecked request, and then the bucket that it came from.

    Returns its index or BAD, its probability, and its probability in the learning bucket, which
    is 0 if it came from the deployment bucket.
    """
    if not len(menu_keys(request.packed_context, request.packed_menu)[0]):
        return BAD, 0.0, 0.0
    overall, learning = compute_probabilities(learner, request, deployment)
    index = draw(stream, overall.copy(), len(overall), 0.0)[0]
    is_learning = uniform(stream) * overall[index] < (1 - deployment) * learning[index]
    return index, min(float(overall[index]), 1.0), float(learning[index]) * is_learning
