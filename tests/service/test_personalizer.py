"""Azure Personalizer's routes."""

import json

import numpy as np
import pytest

from nextbest import offline

RANK = {
    "contextFeatures": [{"user": {"age": 31}}, {"time": "morning"}],
    "actions": [{"id": name, "features": [{"taste": name}]} for name in ("tea", "soup", "pie")],
    "excludedActions": ["pie"],
}


@pytest.fixture
def project(server):
    project = server.create(reward_range=[-1, 1])
    key = project.post("keys", 201)["key"]

    def personalizer(route, status, **body):
        headers = {"authorization": "", "Ocp-Apim-Subscription-Key": key}
        reply = server.http.post(f"/personalizer/v1.0/{route}", json=body, headers=headers)
        assert reply.status_code == status, reply.text
        return reply.content and reply.json()

    project.personalizer = personalizer
    return project


def test_rank_and_reward(project):
    reply = project.personalizer("rank", 201, **RANK, eventId="e")
    assert project.personalizer("rank", 201, **RANK, eventId="e") == reply
    assert reply["ranking"][0] == {"id": reply["rewardActionId"], "probability": 0.5}
    assert reply["ranking"][2] == {"id": "pie", "probability": 0}
    for value in (-0.5, 1):
        project.personalizer("events/e/reward", 204, value=value)
    assert project.export().select("action", "reward").rows() == [(reply["rewardActionId"], -0.5)]
    assert "code" in project.personalizer("rank", 400, actions=[])["error"]


def test_a_deferred_event_is_learned_from_only_once_activated(project):
    for id in ("shown", "not shown"):
        project.personalizer("rank", 201, **RANK, eventId=id, deferActivation=True)
        project.personalizer(f"events/{id}/reward", 204, value=1)
    assert project.get()["result"]["asked"] == 0
    for _ in range(2):
        project.personalizer("events/shown/activate", 204)
    assert project.export().select("id", "reward").rows() == [("shown", 1)]
    assert project.get()["result"]["told"] == 1


def test_a_model_trained_on_a_personalizer_log_ranks_by_the_same_features(project, tmp_path):
    rng, names, lines = np.random.default_rng(0), ["tea", "soup"], []
    features = {name: [{"taste": name}, {"_text": f"fresh {name}"}] for name in names}
    for _ in range(200):
        best, shown = rng.integers(2, size=2).tolist()
        items = [
            {"_tag": name, "i": {"constant": 1, "id": name}, "j": features[name]} for name in names
        ]
        context = {"FromUrl": [{"user": {"age": 31}}, {"sky": f"kind {best}"}], "_multi": items}
        label = {"_label_cost": -int(best == shown), "_label_probability": 0.5}
        lines.append(json.dumps(label | {"_labelIndex": shown, "c": context}))
    (path := tmp_path / "log.json").write_text("\n".join(lines))
    trained = offline.train(path, reward_range=(-1, 1))
    project.call("PUT", "/model", trained.to_bytes())
    actions = [{"id": name, "features": features[name]} for name in names]
    for best, name in enumerate(names):
        context = [{"sky": f"kind {best}"}, {"user": {"age": 31}}]
        reply = project.personalizer("rank", 201, contextFeatures=context, actions=actions)
        served = {each["id"]: each["probability"] for each in reply["ranking"]}
        assert served == pytest.approx(trained.probabilities({"FromUrl": context}))
        assert served[name] > 0.9
        project.post("withdraw", id=reply["eventId"])
