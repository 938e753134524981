// An assistant's forms: unsaved changes, saving by key, and buttons that fill fields in.
import { on } from "./frame.js";

const EDITOR = "form[data-editor]";

on("input", EDITOR, (form) => form.classList.add("unsaved"));
on("submit", EDITOR, (form) => form.classList.remove("unsaved"));
on("click", "[data-discard]", (link) => link.closest("form").classList.remove("unsaved"));
addEventListener("beforeunload", (event) => {
  if (document.querySelector(`${EDITOR}.unsaved`)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  const form = document.querySelector(EDITOR);
  if (!form || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.requestSubmit();
});

on("click", "[data-fill]", ({ form, dataset }) => {
  for (const [name, value] of Object.entries(JSON.parse(dataset.fill))) form.elements[name].value = value;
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
