"""Every search ignores letter case in every script. It runs on both databases."""

# ruff: noqa: RUF001

SEARCHES = {
    "ВОЗВРАТ": "Возврат денег",
    "οδος": "ΟΔΟΣ",
    "école": "ÉCOLE",
    "STRASSE": "Straße",
    "größe": "GRÖSSE",
    "istanbul": "İstanbul",
    "退款": "申请退款",
    "(A.*B) [50%]\\": "(a.*b) [50%]\\",
}


def test_cases_and_results_are_found_whatever_the_letter_case(team, visit):
    team.assistant()
    team.cases(*({"name": name} for name in SEARCHES.values()))
    owner, suite = visit(team), team.suite()
    for typed, name in SEARCHES.items():
        assert [c["name"] for c in team.all("assistants/bot/test-cases", search=typed)] == [name]
        page = owner.html(f"/suite-runs/{suite['id']}", search=typed)
        assert page.xpath("//td[@class='what']/a/text()") == [name]
    assert team.all("assistants/bot/test-cases", search=".*e") == []


def test_the_audit_log_is_searched_whatever_the_letter_case(team, visit):
    team.ok("POST", "api-keys", {"name": "Сборка", "scopes": ["read"]})
    assert "Сборка" in visit(team).text("/workspace/audit", search="сБОРКА")
