// Fills an assistant's forms from preset buttons, and moves the focus to the first error.
import { on } from "./frame.js";

on("click", "[data-fill]", ({ form, dataset }) => {
  for (const [name, value] of Object.entries(JSON.parse(dataset.fill))) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  form.querySelector("[type=password]")?.focus();
});

// The YAML has no line numbers, so the first line that an error names is selected.
const line = document.getElementById("f-yaml-error")?.textContent.match(/Line (\d+)/)?.[1];
if (line) {
  const yaml = document.getElementById("f-yaml");
  const lines = yaml.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  yaml.setSelectionRange(end - (lines[line - 1] ?? "").length, end);
  yaml.scrollTop = (yaml.scrollHeight * line) / lines.length - yaml.clientHeight / 2;
}

on("htmx:afterSettle", "#main", (main, { target }) => {
  if (target === main) main.querySelector(".field:has(> .field-error) > :is(input, select, textarea)")?.focus();
});
