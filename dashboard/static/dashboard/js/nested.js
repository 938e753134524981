// Adds, moves and removes rows, and shows or hides fields when a choice changes.
import { on } from "./frame.js";

const CONTROL = "input:not([type=hidden]), select, textarea";
const edited = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

on("click", "[data-add]", (button) => {
  const entries = button.parentElement.querySelector(":scope > .entries");
  const key = `new${Math.random().toString(36).slice(2, 10)}`;
  const row = button.nextElementSibling.innerHTML.replaceAll(button.dataset.add, key);
  entries.insertAdjacentHTML("beforeend", row);
  entries.lastElementChild.querySelector(CONTROL)?.focus();
  edited(entries);
});

on("click", "[data-remove]", (button) => {
  const rows = button.closest(".rows");
  button.closest(".entry").remove();
  rows.querySelector(":scope > [data-add]").focus();
  edited(rows);
});

on("click", "[data-move]", (button) => {
  const entry = button.closest(".entry");
  // The neighbour is what moves, so that the button keeps the focus.
  const up = button.dataset.move === "up";
  const neighbour = up ? entry.previousElementSibling : entry.nextElementSibling;
  if (!neighbour) return;
  entry[up ? "after" : "before"](neighbour);
  edited(entry);
});

on("input", ".group [name]", ({ form, name, value }) => {
  const quoted = CSS.escape(name);
  for (const part of form.querySelectorAll(`[data-by="${quoted}"]`)) {
    part.hidden = !part.dataset.values.split(" ").includes(value);
  }
  const title = form.querySelector(`[data-title="${quoted}"]`);
  if (title) title.textContent = value;
});
