def test_home_lists_the_assistants_with_results_on_their_present_draft(visit, team, outsider):
    team.assistant()
    team.cases({}, {"evaluations": [{"type": "contains", "value": "nope"}]})
    team.suite()
    team.case(name="later", content="Later")
    assert "1 failed 1 passed 1 not run" in visit(team, "viewer").text("/")
    team.assistant(prompt="Changed.")
    assert "Changed. 3 not run" in visit(team).text("/")
    assert "Changed." not in visit(outsider).text("/")
