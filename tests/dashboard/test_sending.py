"""A form acts once, and what was typed survives Back, the session's end and a dropped network."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import PHONE, check_page, parsed, session_of
from tests.support.forms import drawn

DRAFT = "/assistants/bot/draft"


def draft(team):
    return team.read("assistants/bot")["draft"]


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()


def forgive_failed_requests(page):
    provoked = ("Failed to load resource", "htmx:", "Response Status Error Code 401")
    page.faults[:] = [fault for fault in page.faults if not fault.startswith(provoked)]


def form_with(visitor, path, control):
    return drawn(visitor.html(path).xpath("//form[.//*[@name=$name]]", name=control)[0])


def test_requests_that_arrive_together_add_credit_once(team, visit):
    owner = visit(team)
    data = form_with(owner, "/workspace/wallet", "amount") | {"amount": "5"}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: owner.post("/workspace/wallet", data=data), range(4)))
    assert {answer.status_code for answer in answers} == {302}
    assert len(team.all("wallet/ledger")) == 1

    again = form_with(owner, "/workspace/wallet", "amount") | {"amount": "5"}
    owner.post("/workspace/wallet", data=again)
    assert len(team.all("wallet/ledger")) == 2


def test_a_stored_answer_opens_only_for_the_browser_that_asked(team, visit):
    owner, other = visit(team), visit(team)
    data = form_with(owner, "/workspace/keys", "name") | {"name": "CI"}
    first, second, third = (who.post("/workspace/keys", data=data) for who in (owner, owner, other))
    assert "gr_" in first.text and first.text == second.text
    assert third.status_code == 403


def test_an_invitation_sent_twice_logs_its_holder_in_both_times(team, visit):
    made = parsed(
        visit(team).post(
            "/workspace/members",
            data={"email": f"{team.workspace.id}@example.com", "role": "viewer"},
        )
    )
    link = "/invitations/" + made.get_element_by_id("shown-once").value.rpartition("/")[2]
    guest = visit()
    data = form_with(guest, link, "password") | {"password": "a long enough password"}
    requests = [guest.build_request("POST", link, data=data) for _ in range(2)]
    token = {"X-CSRFToken": guest.cookies["csrftoken"]}
    guest.event_hooks["request"] = [lambda request: request.headers.update(token)]
    first, second = map(guest.send, requests)
    assert (first.status_code, second.status_code) == (302, 302)
    assert first.cookies["sessionid"] == second.cookies["sessionid"]


def test_a_double_click_or_a_lost_answer_adds_credit_once(team, browse):
    team.ok("POST", "wallet/credit", {"amount": 1})
    page = browse(team)
    page.goto("/workspace/wallet")
    amount = page.locator("form:has([name=amount])").first
    amount.locator("[name=amount]").fill("5")
    with page.expect_event("load"):
        amount.get_by_role("button").first.dblclick()
    assert len(team.all("wallet/ledger")) == 2

    page.reload()
    page.route("**/wallet", lambda route: (route.fetch(), route.abort()), times=1)
    amount.locator("[name=amount]").fill("7")
    amount.get_by_role("button").first.click()
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    with page.expect_event("load"):
        amount.get_by_role("button").first.click()
    assert len(team.all("wallet/ledger")) == 3
    forgive_failed_requests(page)


def test_back_then_save_keeps_a_colleagues_edit(team, browse):
    team.assistant()
    page = browse(team, "editor")
    page.goto(DRAFT)
    page.locator("[name=prompt]").fill("Mine.")
    save(page)
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    page.locator("[name=prompt]").fill("Mine, not saved.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Versions").click()
    page.wait_for_url("**/versions")
    team.assistant(prompt="Theirs.")
    page.go_back()
    expect(page.locator("[name=prompt]")).to_have_value("Theirs.")
    page.locator("[name=model]").fill("other")
    with page.expect_event("load"):
        save(page)
    assert (draft(team)["prompt"], draft(team)["model"]) == ("Theirs.", "other")


@pytest.mark.parametrize("path", [f"{DRAFT}/tools", "/workspace/secrets/new"])
def test_typing_survives_a_dropped_network_and_the_end_of_the_session(team, browse, server, path):
    team.assistant()
    page = browse(team)
    page.goto(path)
    if is_draft := path.startswith(DRAFT):
        page.get_by_role("button", name="Add tool").click()
        page.keyboard.type("typed")
    else:
        for name, text in {"name": "typed", "origin": "https://a.example", "value": "v"}.items():
            page.locator(f"[name={name}]").fill(text)
    send = page.locator("#main form .primary").last

    page.context.set_offline(True)
    send.click()
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    page.context.set_offline(False)

    page.context.clear_cookies(name="sessionid")
    send.click()
    expect(page.get_by_text("you are logged out")).to_be_visible()
    check_page(page)
    page.get_by_role("button", name="Close").click()

    # Logging in again replaces the CSRF token too.
    cookies = {"sessionid": session_of(team.owner), "csrftoken": "n" * 32}
    page.context.add_cookies(
        [{"name": n, "value": v, "url": server.url} for n, v in cookies.items()]
    )
    with page.expect_event("load"):
        send.click()
    assert (
        draft(team)["tools"][0]["id"] if is_draft else team.all("secrets")[0]["name"]
    ) == "typed"
    forgive_failed_requests(page)


def test_on_a_phone_back_closes_the_log(team, browse):
    team.assistant()
    team.run(team.case(name="greets"))
    page = browse(team)
    page.set_viewport_size(PHONE)
    page.goto("/assistants/bot/tests")
    for close in (page.go_back, page.locator("#close-panel").click):
        page.get_by_role("link", name="greets").click()
        expect(page.locator("#close-panel")).to_be_visible()
        close()
        expect(page.locator("#panel")).to_be_hidden()
        assert page.url.endswith("/tests")


def test_a_saved_case_leads_back_to_the_filtered_list(team, browse):
    team.assistant()
    team.case(name="greets")
    page = browse(team)
    page.goto("/assistants/bot/tests?search=gre&status=idle")
    page.get_by_role("link", name="greets").click()
    page.get_by_label("Name", exact=True).fill("")
    save(page)
    expect(page.get_by_text("Nothing was saved")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("greets well")
    save(page)
    page.wait_for_url("**/tests?search=gre&status=idle")


@pytest.mark.browser
def test_the_second_click_of_a_double_click_confirms_nothing(browse, team):
    team.with_scopes("read")
    page = browse(team)
    page.goto("/workspace/keys")
    page.get_by_label("Revoke read").click()
    confirm = page.get_by_role("button", name="Confirm")
    confirm.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert confirm.is_visible()
    confirm.dblclick()
    expect(page.locator("td").get_by_text("Revoked")).to_be_visible()


@pytest.mark.browser
def test_a_live_page_says_when_the_server_fails_to_refresh_it(browse, team):
    team.assistant()
    page = browse(team)
    page.goto("/assistants/bot/tests")
    page.route("**/tests", lambda route: route.fulfill(status=503))
    page.evaluate("document.dispatchEvent(new Event('changed'))")
    expect(page.get_by_text("it may be out of date")).to_be_visible()
    page.unroute("**/tests")
    forgive_failed_requests(page)


@pytest.mark.browser
def test_back_opens_a_form_that_was_refused_before_it_was_saved(browse, team):
    team.assistant()
    page = browse(team)
    page.goto("/assistants/bot/tests/new")
    page.get_by_label("Name", exact=True).fill("greets")
    with page.expect_event("load"):
        save(page)
    page.get_by_label("Message", exact=True).fill("Hi")
    with page.expect_event("load"):
        save(page)
    page.go_back()
    expect(page.get_by_label("Message", exact=True)).to_have_value("")
