"""How large a diagnosis may be."""

from nextbest.core.limits import Limit

TABLE_CELLS = Limit(100_000_000, "cells in a table of causes by answers")
REGION_CELLS = Limit(500_000_000, "cells in a table of causes by decisions")
OPTIONS = Limit(1_000, "answers to one question")
CLASSES = Limit(5_000, "different values in the target column")
FUNCTION_TESTS = Limit(20_000_000, "tests defined by a function")
ITEMS = Limit(5_000, "items to compare in pairs")
NETWORK_CELLS = Limit(50_000_000, "cells in the network's junction tree")
MODEL_CHARACTERS = Limit(2_000_000, "characters in a hand-written model")
HYPOTHESES = Limit(100_000, "enumerated hypotheses")
HEC_TERMS = Limit(5_000, "intersections of regions for 'hec' (use the method 'direct', DiRECt)")
HEC_WORK = Limit(5_000_000_000, "steps a question for 'hec' (use the method 'direct', DiRECt)")
OPTIMAL_TESTS = Limit(64, "tests for the optimal policy")
OPTIMAL_STATES = Limit(50_000, "states to search for the optimal policy")
TREE_NODES = Limit(20_000, "nodes in a tree (lower its depth or raise its least chance)")
BATCH = Limit(200, "questions at once")
ASKS = Limit(50_000, "asks in one case")
