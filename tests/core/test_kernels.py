import os
import subprocess
import sys

PLAY = """
import nextbest as nb
bandit = nb.Bandit(range(40), seed=0)
for step in range(300):
    choice = bandit.ask()
    bandit.tell(choice, step % 3 == 0)
    print(choice.action, choice.probability.hex())
"""


def test_kernels_round_alike_when_just_compiled_and_when_read_from_disk(tmp_path):
    def play():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PLAY], env=environment).splitlines()

    first = play()
    assert len(first) == 300
    assert any(tmp_path.rglob("*.nbc"))
    assert play() == first
