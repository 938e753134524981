"""Sends a page's form as a browser would: every control as it was drawn, but for what is typed."""

from tests.support.dashboard import parsed, words_of

_CONTROLS = ".//*[self::input or self::select or self::textarea][@name][not(ancestor::template)]"


def drawn(form):
    """The values under each name."""
    values = {}
    for control in form.xpath(_CONTROLS):
        if control.tag == "textarea":
            value = (control.text or "").removeprefix("\n").replace("\n", "\r\n")
        elif control.tag == "select":
            if not (options := control.xpath(".//option[@selected]") or control.xpath(".//option")):
                continue
            value = options[0].get("value", options[0].text)
        elif control.get("type") in ("checkbox", "radio", "file"):
            if control.get("checked") is None:
                continue
            value = control.get("value", "on")
        else:
            value = control.get("value", "")
        values.setdefault(control.get("name"), []).append(value)
    return values


class Form:
    """The last form of the page's content that is not in a dialog."""

    def __init__(self, visitor, path, page=None):
        self.visitor, self.path = visitor, path
        self.page = visitor.html(path) if page is None else page
        self.values = drawn(self.page.xpath("//main//form[not(ancestor::dialog)]")[-1])
        # Without the page's token, each `send` is a submission of its own and not a repeat.
        self.values.pop("csrfmiddlewaretoken", None)

    @property
    def text(self):
        return words_of(self.page.xpath("//main")[0])

    @property
    def errors(self):
        """By the control that each stands beside."""
        found = self.page.xpath("//*[@class='field-error']")
        return {each.get("id")[2:-6]: words_of(each) for each in found}

    def add(self, rows, key="new"):
        """Press the button that adds a row, which is then named `rows.key`."""
        for button in self.page.xpath("//*[@data-rows=$rows]/button[@data-add]", rows=rows):
            for control in button.getnext().xpath(".//template//*[@name]"):
                control.attrib.pop("name")
            row = button.getnext()
            row.tag = "div"
            for name, values in drawn(row).items():
                named = [value.replace(button.get("data-add"), key) for value in values]
                self.values.setdefault(name.replace(button.get("data-add"), key), []).extend(named)
            return self
        raise AssertionError(f"There is no list named {rows}.")

    def send(self, typed=None, **options):
        return self.visitor.post(self.path, data=self.values | (typed or {}), **options)

    def saved(self, typed=None, **options):
        """Where it leads."""
        response = self.send(typed, **options)
        assert response.status_code == 302, Form(self.visitor, self.path, parsed(response)).text
        return response.headers["Location"]

    def refused(self, typed=None, **options):
        """The form as it comes back."""
        response = self.send(typed, **options)
        assert response.status_code == 200, response.status_code
        return Form(self.visitor, self.path, parsed(response))
