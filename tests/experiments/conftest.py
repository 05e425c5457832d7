import json

import pytest

from tests.experiments.tables import HEADER, write_csv


@pytest.fixture
def run_status(cli, tmp_path):
    """Run the command on rows, and return its JSON or its error message."""

    def run(rows, *options, header=HEADER):
        path = write_csv(tmp_path / "test.csv", rows, header)
        code, output, errors = cli("experiment", "status", path, *options, "--json")
        return json.loads(output) if code == 0 else errors

    return run
