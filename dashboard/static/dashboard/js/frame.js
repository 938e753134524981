// Handles toasts, menus, dialogs, copying and the theme on every page.
const TOAST_MS = 5000;

/** The token is read anew for each request, because logging in, in any tab, replaces it. */
export const headers = {
  get "X-CSRFToken"() {
    return document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? document.body.dataset.csrf;
  },
};
/** This is the address of the page's workspace, with a slash at its end. */
export const { home } = document.body.dataset;

export function toast(text, level = "info") {
  const container = document.getElementById("toasts");
  if ([...container.children].some((shown) => shown.textContent === text)) return;
  const note = Object.assign(document.createElement("p"), { className: `toast ${level}` });
  note.textContent = text;
  container.append(note);
  expire(note);
}

/** Call `handle(element, event)` for events in whatever matches, now or after a swap. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

function expire(note) {
  setTimeout(() => note.remove(), note.matches(".error") ? 4 * TOAST_MS : TOAST_MS);
}

function confirmed(question) {
  const dialog = document.getElementById("confirm");
  document.getElementById("confirm-question").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

document.querySelectorAll(".toast").forEach(expire);
document.querySelector("[aria-invalid=true]")?.focus();
on("click", ".toast", (note) => note.remove());
on("toasts", "*", (_, { detail }) => detail.toasts.forEach(({ text, level }) => toast(text, level)));

on("htmx:confirm", "*", async (_, event) => {
  if (!event.detail.question) return;
  event.preventDefault();
  if (await confirmed(event.detail.question)) event.detail.issueRequest(true);
});

// The dialog can open under the pointer, so the second click of a double click must not answer it.
on("click", "#confirm button", (_, event) => event.detail > 1 && event.preventDefault());
on("click", "button[data-confirm]", async (button, event) => {
  event.preventDefault();
  if (await confirmed(button.dataset.confirm)) button.form.requestSubmit(button);
});
on("click", "[data-open]", ({ dataset }) => document.getElementById(dataset.open).showModal());
on("click", "dialog [data-close]", (button) => button.closest("dialog").close());
on("change", "form[data-autosubmit]", (form) => form.requestSubmit());
on("click", "[data-copy]", async ({ dataset }) => {
  const source = document.getElementById(dataset.copy);
  try {
    await navigator.clipboard.writeText(source.value ?? source.textContent);
    toast("Copied.");
  } catch {
    toast("This browser does not let the page copy. Select the text and copy it.", "error");
  }
});

on("click", "*", (clicked) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.querySelector("summary").contains(clicked)) menu.open = false;
  }
});
on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  event.preventDefault();
  menu.open = false;
  menu.querySelector("summary").focus();
});

on("click", "[data-switch-theme]", () => {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  document.cookie = `theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});
