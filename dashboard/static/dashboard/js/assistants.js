// An assistant's forms: unsaved changes, saving by key, and buttons that fill fields in.
import { on } from "./frame.js";

const EDITOR = "form[data-editor]";

on("input", EDITOR, (form) => form.classList.add("unsaved"));
on("submit", EDITOR, (form) => form.classList.remove("unsaved"));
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

on("htmx:afterSettle", "#main", (main, { target }) => {
  if (target === main) main.querySelector(".field:has(> .field-error) > :is(input, select, textarea)")?.focus();
});
