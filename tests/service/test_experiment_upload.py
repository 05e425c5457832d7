"""An uploaded experiment table is counted as the command counts it."""

from tests.experiments.tables import HEADER, make_dates, make_rows, simulate_counts, write_csv
from tests.service.running import Project

VISITORS, SUMS = simulate_counts(0, [2_400] * 18)
ROWS = make_rows(make_dates(18), VISITORS, SUMS)


def upload(server, path, rows, header=HEADER, status=201, **query):
    project = Project(server, f"upload-{len(server.http.get('/v1/projects').json())}")
    body = write_csv(path / "test.csv", rows, header).read_bytes()
    query |= {"format": "csv", "kind": "experiment"}
    return project.call("PUT", "/upload", body, status, params=query)


def test_an_upload_reports_what_it_converted_and_left_out(plain, tmp_path):
    days = make_dates(18, "%d-%b")
    rows = make_rows(days, VISITORS.cumsum(0), SUMS.cumsum(0))[::-1]
    reply = upload(plain, tmp_path, [*rows, (days[0], "(not set)", 40, 30)])
    assert reply["result"]["visitors"] == VISITORS.sum()
    assert "(not set)" in reply["notes"][0] and "running totals" in reply["notes"][1]


def test_an_error_names_the_parameter_that_resolves_it(plain, tmp_path):
    header = ("period", "arm", "sessions", "outcomes")
    message = upload(plain, tmp_path, ROWS, header, 400)["error"]["message"]
    assert "independent=true" in message and "--" not in message
    reply = upload(plain, tmp_path, ROWS, header, independent=True)
    assert (reply["result"]["visitors"], reply["notes"]) == (VISITORS.sum(), [])
    rows = make_rows(make_dates(3), VISITORS[:3].cumsum(0), SUMS[:3].cumsum(0))
    assert "cumulative=true" in upload(plain, tmp_path, rows, status=400)["error"]["message"]
    reply = upload(plain, tmp_path, rows, cumulative=True)
    assert reply["result"]["visitors"] == VISITORS[:3].sum()


def test_an_arm_named_control_wins_an_uploaded_tie(plain, tmp_path):
    visitors, sums = simulate_counts(2, [60_000] * 4)
    for arms in (("control", "new"), ("new", "control")):
        reply = upload(plain, tmp_path, make_rows(make_dates(4), visitors, sums, arms), margin=0.01)
        assert (reply["result"]["best"], reply["result"]["reference"]) == ("control", "control")
        assert "tie" in reply["verdict"]


def test_an_upload_takes_a_split_and_a_burn_in(plain, tmp_path):
    rows = make_rows(make_dates(2), [[9_000, 6_000]] * 2, [[900, 900]] * 2)
    assert "sample ratio mismatch" in upload(plain, tmp_path, rows)["verdict"]
    result = upload(plain, tmp_path, rows, split=["old=60%", "green=40%"], burn_in_days=1)["result"]
    assert (result["status"], result["burn_in_visitors"]) == ("sure", 15_000)
