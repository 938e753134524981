"""The case form, whose address and buttons carry part of what is sent."""

from tests.support.dashboard import parsed
from tests.support.forms import Form


class CaseForm(Form):
    def __init__(self, visitor, page):
        super().__init__(visitor, page.get_element_by_id("case-form").get("action"), page)

    def __getitem__(self, name):
        return ",".join(self.values[name])

    def type(self, typed):
        assert typed.keys() <= self.values.keys(), typed.keys() - self.values.keys()
        self.values |= {name: [text] for name, text in typed.items()}
        return self

    def add_row(self, rows, **typed):
        """Add a row to a list, fill it in, and return its name."""
        key = f"new{len(self.values)}"
        self.add(rows, key).type({f"{rows}.{key}.{name}": text for name, text in typed.items()})
        return f"{rows}.{key}"

    def again(self, **button):
        """Send it, and return the form that comes back."""
        response = self.send(button)
        assert response.status_code == 200
        return CaseForm(self.visitor, parsed(response))
