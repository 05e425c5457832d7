import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import nextbest as nb
from bench.work.coverage_detection import simulated_precision
from nextbest.core import checks
from nextbest.coverage.detection import METHODS, Box, Judge, hough_circles, read_boxes
from nextbest.coverage.detection.boxes import overlaps
from nextbest.coverage.detection.review import Review


def random_votes(seed, candidates=8):
    generator = np.random.default_rng(seed)
    pairs = [(s, v) for v in range(candidates) for s in generator.choice(2 * candidates, 4, False)]
    return [(s, v, generator.random(), generator.integers(2 * candidates)) for s, v in pairs]


def coverage(votes, answers, discount):
    """Equations 5.2.3 and 5.2.4, term by term."""
    total = 0
    for voter, _, weight, cluster in votes:
        rejected = {v for _, v, _, c in votes if c == cluster and answers.get(v) is False}
        share = 1 - discount ** len(rejected)
        best = max((w for s, v, w, _ in votes if s == voter and answers.get(v)), default=0)
        total += share * weight + min(best, (1 - share) * weight)
    return total


@given(st.integers(0, 1000), st.sampled_from([0, 0.2, 0.5, 0.9]))
def test_actdet_follows_the_objective(seed, discount):
    generator, votes, answers = np.random.default_rng(seed), random_votes(seed), {}
    priors = dict(enumerate(generator.random(8)))
    job = nb.Detection(
        nb.VoteGraph(votes, priors=priors), method="actdet", discount=discount, floor=0
    )

    def expected(v):
        yes, no = (coverage(votes, answers | {v: real}, discount) for real in (True, False))
        return priors[v] * yes + (1 - priors[v]) * no

    while not job.done:
        choice = job.ask()
        assert expected(choice.action) == pytest.approx(max(map(expected, priors.keys() - answers)))
        answers[choice.action] = bool(generator.random() < 0.5)
        job.tell(choice, answers[choice.action])
        covered = job.result().covered * sum(vote[2] for vote in votes)
        assert covered == pytest.approx(coverage(votes, answers, discount))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_joins_the_battery(method):
    graph = nb.VoteGraph(random_votes(0, 40))
    checks.run(
        checks.Subject(
            make=lambda seed: nb.Detection(graph, method=method, seed=seed),
            outcome=lambda _, step: step % 2 == 0,
            rival_outcome=lambda _, step: step % 2 == 1,
            bad_outcomes=["no", 2, 0.5],
            steps=10,
        )
    )


def test_a_batch_spreads_over_objects_and_survives_a_save(tmp_path):
    boxes = [
        Box("a", x + shift, 0, 40, 40, 0.9 - x / 1000) for x in (0, 100, 200) for shift in (0, 1, 2)
    ]
    job = nb.Detection(nb.VoteGraph.from_boxes(boxes))
    batch = job.ask_batch(3)
    assert sorted(job.graph.boxes[choice.action].x // 100 for choice in batch) == [0, 1, 2]
    job.save(tmp_path / "job")
    job = nb.load(tmp_path / "job")
    for choice in batch:
        job.tell(choice, True)
    assert (len(job.boxes()), job.done) == (3, True)


def test_rejections_carry_from_image_to_image():
    # In every image, the detector prefers a tall pole to the real thing.
    boxes = [b for n in range(12) for b in (Box(n, 0, 0, 10, 90, 0.9), Box(n, 50, 0, 40, 40, 0.6))]
    job = nb.Detection(nb.VoteGraph.from_boxes(boxes))
    while len(job.boxes()) < 12:
        job.tell(choice := job.ask(), job.graph.boxes[choice.action].width == 40)
    assert job.result().rejected <= 3


def test_matching_makes_room_and_refuses_a_second_box():
    judge = Judge([Box("a", 0, 0, 10, 10), Box("a", 4, 0, 10, 10)])
    between, left = Box("a", 1.5, 0, 10, 10), Box("a", 0, 0, 9, 10)
    assert [judge(box) for box in (between, left, left, Box("b", 0, 0, 10, 10))] == [1, 1, 0, 0]


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """A folder with one image of three dark discs."""
    monkeypatch.chdir(tmp_path)
    image, discs = (
        Image.new("L", (240, 120), 220),
        [Box("=a.png", x, 40, 40, 40) for x in (20, 100, 170)],
    )
    for box in discs:
        ImageDraw.Draw(image).ellipse((box.x, 40, box.x + 40, 80), fill=60)
    (tmp_path / "images").mkdir()
    image.save(tmp_path / "images" / "=a.png")
    return discs


def test_hough_finds_discs_and_nothing_in_a_blank(scene):
    best = sorted(hough_circles({"a": "images/=a.png"}, 15, 25), key=lambda box: -box.score)[:9]
    assert overlaps(best, scene).max(axis=0).min() > 0.8
    Image.new("L", (50, 50), 9).save("blank.png")
    assert hough_circles({"a": "blank.png"}, 15, 25) == []


class Interrupted(io.StringIO):
    def readline(self):
        if line := super().readline():
            return line
        raise KeyboardInterrupt


@pytest.mark.parametrize(("keyboard", "code"), [(io.StringIO, 0), (Interrupted, 130)])
@pytest.mark.parametrize("out", ["found.csv", "found.json"])
def test_answers_outlive_the_end_of_input_and_ctrl_c(cli, scene, monkeypatch, keyboard, code, out):
    command = ("detect", "images", "--radius", 15, 25, "--out", out, "--json")
    monkeypatch.setattr("sys.stdin", keyboard("y\nwhat\n YES\n"))
    assert cli(*command)[0] == code
    assert len(read_boxes(out)) == 2
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nq\n"))
    assert len(json.loads(cli(*command)[1])["best"]) == 3
    assert overlaps(read_boxes(out), scene).max(axis=0).min() > 0.7
    assert {box.image for box in read_boxes(out)} == {"=a.png"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.csv", "image,x,y,width,height\n=a.png,220,0,40,40", "outside its image of 240 x 120"),
        ("b.csv", "image,xmin,ymin,xmax,ymax\n=a.png,9,0,5,40", "line 2: width"),
        ("b.csv", "image,x,y,w,h\n=a.png,-9,0,40,40", "outside its image"),
        ("b.csv", "image,x,y,w,h\nb.png,0,0,40,40", "no images named 'b.png'"),
        ("b.json", '[{"image_id": "=a", "bbox": [1, 2, 3]}]', "not COCO JSON"),
        ("confirmed.csv", "image,x,y,w,h\n=a.png,0,0,40,40", "not from an earlier review"),
    ],
)
def test_bad_boxes_are_named(cli, scene, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    code, _, error = cli("detect", "images", "--boxes", name)
    assert (code, (tmp_path / name).read_text()) == (2, text)
    assert cause in error


def test_coco_names_and_sizes(tmp_path):
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 50, "height": 50}],
        "categories": [{"id": 3, "name": "nest"}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 30, 40], "score": 0.5}],
    }
    (tmp_path / "a.json").write_text(json.dumps(coco))
    assert read_boxes(tmp_path / "a.json") == [Box("a.jpg", 1, 2, 30, 40, 0.5, "nest")]
    (tmp_path / "a.json").write_text(json.dumps(coco).replace("30", "300"))
    with pytest.raises(nb.InputError, match=r"annotation 1: .* outside its image"):
        read_boxes(tmp_path / "a.json")


def test_both_methods_beat_suppression_on_simulated_discs():
    passive = simulated_precision("suppression", 5)
    assert all(simulated_precision(method, 5) > passive for method in METHODS)


def test_a_refused_answer_does_not_reach_the_file(tmp_path):
    job = nb.Detection(nb.VoteGraph.from_boxes([Box("a", 0, 0, 9, 9)]))
    review, choice = Review(job, tmp_path / "out.csv"), job.ask()
    review.tell(choice, True)
    for answer in (False, "maybe"):
        with pytest.raises(nb.InputError):
            review.tell(choice, answer)
    assert review.log.read_text().endswith(",yes\n")


def test_active_beats_suppression_on_blood_cells(cli, data):
    folder = data("coverage/bccd")
    report = json.loads(cli("detect", folder, "--radius", 40, 110, "--truth", folder, "--json")[1])
    assert report["precision_at_80"]["active"] > report["precision_at_80"]["passive"]


def test_an_images_accents_may_be_stored_either_way():
    judge = Judge([Box("\u00e9.jpg", 0, 0, 10, 10)])
    assert judge(Box("e\u0301.jpg", 0, 0, 10, 10))


def test_names_in_indented_voc_lose_their_padding(tmp_path):
    (tmp_path / "a.xml").write_text(
        "<annotation><filename>\n a.jpg\n</filename><object><name>\n red&#160;cell\n</name><bndbox>"
        "<xmin>1</xmin><ymin>2</ymin><xmax>4</xmax><ymax>8</ymax></bndbox></object></annotation>"
    )
    assert [(box.image, box.category) for box in read_boxes(tmp_path)] == [("a.jpg", "red cell")]
