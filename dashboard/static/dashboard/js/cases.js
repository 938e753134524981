// Handles the Tests tab's selection, each row's menu, and the dialog that starts a suite run.
import { on } from "./frame.js";

const boxes = () => [...document.querySelectorAll("td [name=case]")];
const dialog = document.getElementById("run-dialog");

function count() {
  const bar = document.getElementById("selection");
  if (!bar) return;
  const ticked = boxes().filter((box) => box.checked).length;
  bar.hidden = !ticked;
  document.getElementById("selected-count").textContent = ticked;
  Object.assign(document.getElementById("pick-all") ?? {}, {
    checked: ticked === boxes().length,
    indeterminate: ticked > 0 && ticked < boxes().length,
  });
}

function tickAll(checked) {
  for (const box of boxes()) box.checked = checked;
  count();
}

on("click", "[data-menu-of]", (summary) => {
  if (summary.nextElementSibling) return;
  const { menuOf: id } = summary.dataset;
  const link = document.getElementById(`open-${id}`);
  summary.insertAdjacentHTML("afterend", document.getElementById("row-menu").innerHTML.replaceAll("CASE_ID", id));
  const menu = summary.nextElementSibling;
  const warning = `Delete “${link.textContent}”? Its runs stay. This cannot be undone.`;
  menu.querySelector("[value=delete]")?.setAttribute("hx-confirm", warning);
  if (!link.dataset.run) menu.querySelector("[value=reset]")?.remove();
  htmx.process(menu);
});

on("change", "#pick-all", ({ checked }) => tickAll(checked));
on("change", "td [name=case]", count);
document.addEventListener("refreshed", count);
on("htmx:afterSwap", "#run-dialog", (_, { target }) => target === dialog && dialog.showModal());
on("changed", "#run-dialog, #selection", () => {
  dialog.close();
  tickAll(false);
});
