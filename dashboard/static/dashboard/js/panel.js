// Shows the log that `?run=` names beside a table, and handles the keys that move between failures.
import { headers, home, on, toast } from "./frame.js";
import { keepingFocus } from "./live.js";

const PLAYING_MS = 1000;
const PAUSED_MS = 10000;
const FAILURE = "[data-status=failed], [data-status=errored]";
const KEYS = { j: "next", k: "previous" };
const NARROW = matchMedia("(max-width: 1000px)"); // This matches the breakpoint in results.css.
const panel = document.getElementById("panel");
const openRun = () => new URLSearchParams(location.search).get("run");
let rowId; // The log was opened from this row, whose run may be replaced by a newer one.
let shown;
let timer;

function currentRow() {
  if (!openRun()) return null;
  const link = document.querySelector(`tr[id] [data-run="${CSS.escape(openRun())}"]`);
  return link?.closest("tr") ?? document.getElementById(rowId);
}

function markRow() {
  document.querySelector("tr[aria-current]")?.removeAttribute("aria-current");
  currentRow()?.setAttribute("aria-current", "true");
  rowId = currentRow()?.id;
}

async function load() {
  clearTimeout(timer);
  const run = openRun();
  panel.hidden = !run;
  markRow();
  if (!run) return;
  const response = await fetch(`${home}runs/${encodeURIComponent(run)}/panel`, { headers }).catch(() => null);
  const html = await response?.text();
  if (run !== openRun()) return;
  if (response?.redirected) return location.reload();
  if (!response?.ok) {
    toast(response?.status === 404 ? "There is no such run." : "The log could not be loaded.", "error");
    return open(null);
  }
  if (html !== shown) {
    keepingFocus(() => (panel.innerHTML = shown = html));
    panel.scrollTop = 0;
    htmx.process(panel);
  }
  const unfinished = panel.querySelector("[data-unfinished]")?.dataset.unfinished;
  if (unfinished !== undefined) timer = setTimeout(load, unfinished ? PAUSED_MS : PLAYING_MS);
}

function open(run) {
  const url = new URL(location.href);
  const from = currentRow();
  if (run) url.searchParams.set("run", run);
  else url.searchParams.delete("run");
  // Where the log covers the table it is a page of its own, so Back closes it.
  if (!run && history.state?.coversTable) return history.back();
  if (run && !openRun() && NARROW.matches) history.pushState({ coversTable: true }, "", url);
  else history.replaceState(history.state, "", url);
  settle(run, from);
}

function settle(run, from) {
  load();
  if (!run) from?.querySelector("[data-run]")?.focus();
  else if (!panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
}

function step(way) {
  const rows = [...document.querySelectorAll("tr[id][data-status]")];
  if (way === "previous") rows.reverse();
  const row = rows.slice(rows.indexOf(currentRow()) + 1).find((each) => each.matches(FAILURE));
  if (!row) return toast(`There is no ${way} failure on this page.`);
  row.scrollIntoView({ block: "nearest" });
  open(row.querySelector("[data-run]").dataset.run);
}

on("keydown", "*", (target, event) => {
  const typing = target.matches("input:not([type=checkbox]), select, textarea");
  const held = event.ctrlKey || event.metaKey || event.altKey;
  if (typing || held || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  const way = KEYS[event.key];
  if (way && panel) step(way);
  else if (way) document.querySelector(`a[data-failure=${way}]`)?.click();
  else if (event.key === "Escape" && panel && openRun()) open(null);
});
document.addEventListener("run-started", ({ detail }) => {
  if (panel) open(detail.id);
  else location.assign(`${home}runs/${detail.id}`);
});

if (panel) {
  on("click", "a[data-run]", (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(link.dataset.run);
  });
  on("click", "tr[data-status] td", (cell, { target }) => {
    if (target.closest("a, button, input, details, .pick") || String(getSelection())) return;
    cell.parentElement.querySelector(".what > a").click();
  });
  on("click", "button[data-failure]", ({ dataset }) => step(dataset.failure));
  on("click", "#close-panel", () => open(null));
  addEventListener("popstate", () => settle(openRun(), document.getElementById(rowId)));
  document.addEventListener("refreshed", markRow);
  document.addEventListener("changed", load);
  load();
}
