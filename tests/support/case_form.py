"""A page's form as a browser would send it, for tests that need no browser."""

from tests.support.dashboard import parsed, words_of


class Filled:
    """Controls are named by their path, such as `evaluations.0.value`."""

    def __init__(self, visitor, page, form_id="case-form"):
        self.visitor, self.page = visitor, page
        form = page.get_element_by_id(form_id)
        self.action, self.values = form.get("action"), {}
        for control in form.xpath(".//*[@name][not(ancestor::template)][not(self::button)]"):
            if control.get("type") != "checkbox" or control.checked:
                self.values.setdefault(control.name, []).append(_value(control))

    def __getitem__(self, name):
        return ",".join(self.values[name])

    def type(self, typed):
        assert typed.keys() <= self.values.keys(), typed.keys() - self.values.keys()
        self.values |= {name: [text] for name, text in typed.items()}
        return self

    def add(self, rows, **typed):
        """Press the list's Add button, fill the new row, and return its name."""
        [button] = self.page.xpath(f"//*[@data-rows='{rows}']/button[@data-add]")
        key = f"new{len(self.values)}"
        for control in button.getnext().xpath(".//*[@name][count(ancestor::template) = 1]"):
            if control.get("type") != "checkbox":
                name, value = (
                    text.replace(button.get("data-add"), key)
                    for text in (control.name, _value(control))
                )
                self.values.setdefault(name, []).append(value)
        self.type({f"{rows}.{key}.{name}": text for name, text in typed.items()})
        return f"{rows}.{key}"

    def send(self, **button):
        return self.visitor.post(self.action, data=self.values | button)

    def save(self):
        response = self.send()
        assert response.status_code == 302, Filled(self.visitor, parsed(response)).errors

    def again(self, **button):
        """Send it, and return the form that comes back."""
        response = self.send(**button)
        assert response.status_code == 200
        return Filled(self.visitor, parsed(response))

    @property
    def errors(self):
        """By the name of the control that each stands beside."""
        found = self.page.xpath("//*[@class='field-error']")
        return {
            each.get("id").removeprefix("f-")[: -len("-error")]: words_of(each) for each in found
        }


def _value(control):
    if control.tag == "textarea":
        return (control.text or "").removeprefix("\n").replace("\n", "\r\n")
    return control.value or ""
