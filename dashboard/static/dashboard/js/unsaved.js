// Saves a form on Ctrl+S, and asks before the user leaves it unsaved.
import { on } from "./frame.js";

const EDITOR = "form[data-editor]";

on("input", EDITOR, (form) => form.classList.add("unsaved"));
on("sent", EDITOR, (form) => form.classList.remove("unsaved"));
on("click", "[data-discard]", (link) => link.closest("form").classList.remove("unsaved"));
addEventListener("beforeunload", (event) => {
  if (document.querySelector(`${EDITOR}.unsaved`)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  const form = document.querySelector(EDITOR);
  if (!form || event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  form.querySelector(".form-actions > .primary")?.click(); // The button that overwrites a clash is never primary.
});
