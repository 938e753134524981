import pytest


@pytest.mark.parametrize(("score", "status"), [(0.9, "errored"), (0.1, "failed")])
def test_a_score_beside_pass_false_is_never_a_pass(player, mock, score, status):
    mock.answer("Hello", f'{{"reason": "It is rude.", "score": {score}, "pass": false}}')
    log = player.play(evaluations=[{"type": "judge", "rubric": "It is polite."}])
    assert log["status"] == status
