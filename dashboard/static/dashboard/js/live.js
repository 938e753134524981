// Keeps a page current: fetches it again, and replaces those `data-live` parts that changed.
// Within a `data-keyed` part, children are matched by id, so the others keep their state.
import { headers, on, toast } from "./frame.js";

const BUSY_MS = 1000;
const IDLE_MS = 10000;
const TYPING_MS = 200;
const drawn = new WeakMap(); // This keeps each part's HTML as the server sent it.
let timer;
let newest = 0;

function remember(part) {
  drawn.set(part, part.outerHTML);
  if (part.matches("[data-keyed]")) [...part.children].forEach(remember);
}

function patch(old, fresh) {
  if (drawn.get(old) === fresh.outerHTML) return;
  const ids = (part) => [...part.children].map((child) => child.id).join();
  if (old.matches("[data-keyed]") && ids(old) === ids(fresh)) {
    drawn.set(old, null);
    [...fresh.children].forEach((child, place) => patch(old.children[place], child));
  } else if (!old.querySelector(".menu[open]")) {
    const ticked = [...old.querySelectorAll("input[id]:checked")].map((box) => box.id);
    remember(fresh);
    old.replaceWith(fresh);
    for (const id of ticked) Object.assign(document.getElementById(id) ?? {}, { checked: true });
    htmx.process(fresh);
  }
}

/** Run `change`, and give the focus back to the element that replaced the focused one. */
export function keepingFocus(change) {
  const { id } = document.activeElement;
  change();
  if (id && document.activeElement === document.body) {
    document.getElementById(id)?.focus({ preventScroll: true });
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  keepingFocus(() => {
    for (const old of document.querySelectorAll("[data-live]")) {
      const part = fresh.getElementById(old.id);
      if (part) patch(old, part);
    }
  });
  document.dispatchEvent(new Event("refreshed"));
}

async function refresh() {
  clearTimeout(timer);
  const [turn, started] = [++newest, performance.now()];
  try {
    const response = await fetch(location.href, { headers });
    const html = await response.text();
    if (turn !== newest) return;
    if (response.redirected || response.status === 404) return location.reload();
    if (response.ok) show(html);
    else toast("The server did not send this page again, so it may be out of date.", "error");
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    toast("The server cannot be reached, so this page may be out of date.", "error");
  }
  if (turn === newest) schedule(performance.now() - started);
}

/** A server that is slow to answer is asked less often. */
function schedule(took = 0) {
  if (document.querySelector("[data-final]")) return;
  const wait = document.querySelector("[data-busy]") ? BUSY_MS : IDLE_MS;
  timer = setTimeout(() => document.hidden || refresh(), Math.max(wait, 3 * took));
}

function filter(form) {
  const url = new URL(location.href);
  for (const name of ["after", "before"]) url.searchParams.delete(name);
  for (const [name, value] of new FormData(form)) {
    if (value.trim()) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  clearTimeout(timer);
  newest++;
  timer = setTimeout(refresh, TYPING_MS);
}

document.querySelectorAll("[data-live]").forEach(remember);
schedule();
document.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
on("input", "[data-filters]", filter);
on("submit", "[data-filters]", (form, event) => {
  event.preventDefault();
  filter(form);
});
