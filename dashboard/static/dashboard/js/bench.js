// Sends a turn and shows its reply as it is written. The server then draws the finished turn.
import { on } from "./frame.js";
import { post as send } from "./sending.js";

const TIME_SHOWN_AFTER_SECONDS = 10;
const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const composer = byId("composer");
const waitingSince = new WeakMap();
let busy = false;

function toEnd() {
  byId("thread").scrollTop = byId("thread").scrollHeight;
}

/** Keeps the newest text in view, unless the reader has scrolled away from it. */
async function following(change) {
  const { scrollTop, scrollHeight, clientHeight } = byId("thread");
  await change();
  if (scrollHeight - scrollTop - clientHeight < 80) toEnd();
}

function showTimes() {
  for (const note of document.querySelectorAll(".thinking")) {
    if (!waitingSince.has(note)) waitingSince.set(note, Date.now() - note.dataset.seconds * 1000);
    const seconds = Math.floor((Date.now() - waitingSince.get(note)) / 1000);
    const time = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    note.querySelector(".so-far").textContent = seconds < TIME_SHOWN_AFTER_SECONDS ? "" : time;
  }
}

function showRefusal(text) {
  byId("refusal").hidden = !text;
  byId("refusal").lastElementChild.textContent = text;
}

function showAttached() {
  const names = [...composer.elements.files.files].map((file) => file.name);
  byId("attached").hidden = !names.length;
  byId("attached").firstElementChild.textContent = names.join(", ");
}

function setBusy(now) {
  busy = byId("send").disabled = byId("version").disabled = now;
  byId("thread").ariaBusy = now;
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      if (event.startsWith("data: ")) yield JSON.parse(event.slice("data: ".length));
    }
  }
}

/** Posts a turn and returns its events. A refusal is thrown with the server's message. */
async function post(address, body) {
  const response = await send(address, body).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.headers.get("Content-Type")?.startsWith("text/event-stream")) return eventsOf(response);
  const { errors } = await response.json().catch(() => ({}));
  throw new Error(errors?.map(({ detail }) => detail).join(" ") ?? "That failed. Load the page again.");
}

// Each kind of form makes room for its turn. `undo` follows a refusal, and `commit` a start.
const KINDS = {
  say({ elements: { message, files } }) {
    const exchange = Object.assign(document.createElement("article"), { className: "exchange" });
    const [text, sent] = [message.value, fromTemplate("sent")];
    const names = [...files.files].map((file) => file.name);
    sent.querySelector(".text").textContent = [text, ...names].join("\n").trim();
    exchange.append(sent);
    byId("thread").querySelector(":scope > .empty")?.remove();
    byId("thread").append(exchange);
    message.value = "";
    return {
      exchange,
      commit() {
        files.value = "";
        showAttached();
      },
      undo() {
        exchange.remove();
        message.value = text + message.value;
      },
    };
  },
  answer(form) {
    const exchange = form.closest(".exchange");
    return { exchange, ...hide([exchange.querySelector(".aftermath")]) };
  },
  again(form) {
    const exchange = form.closest(".exchange");
    const replaced = exchange.querySelectorAll(".turn > :not(.user), .aftermath");
    return { exchange, ...hide([...replaced, ...document.querySelectorAll(`#${exchange.id} ~ *`)]) };
  },
};

function hide(elements) {
  for (const element of elements) element.hidden = true;
  return {
    commit: () => elements.forEach((element) => element.remove()),
    undo: () => elements.forEach((element) => (element.hidden = false)),
  };
}

async function play(form, body) {
  const { exchange, commit, undo } = KINDS[form.dataset.turn](form);
  const coming = exchange.appendChild(fromTemplate("coming"));
  showTimes();
  toEnd();
  let events, started;
  try {
    events = await post(form.dataset.address, body);
    started = (await events.next()).value;
  } catch (error) {
    coming.remove();
    undo();
    return showRefusal(error.message);
  }
  commit();
  byId("conversation").value = started.conversation;
  history.replaceState(history.state, "", started.address);
  try {
    for await (const { text } of events) {
      await following(() => {
        coming.querySelector(".message").hidden = false;
        coming.querySelector(".thinking")?.remove();
        coming.querySelector(".text").append(text);
      });
    }
  } catch {
    // The turn plays on without this connection, and the element drawn next polls until it ends.
  }
  // A form as the source would put all its fields in the address, which has a limit.
  const drawn = { source: byId("thread"), target: exchange, swap: "outerHTML" };
  await following(() => htmx.ajax("GET", `${started.address}?turn=${started.run}`, drawn)).catch(() => {});
  if (!coming.isConnected) return;
  coming.querySelector(".thinking")?.remove();
  showRefusal("The connection was lost. Load the page again to see how the turn ended.");
}

on("submit", "form[data-turn]", async (form, event) => {
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  const isEmpty = form === composer && !body.get("message").trim() && !body.get("files").name;
  if (busy || isEmpty) return;
  if (byId("real-tools").checked) body.set("real_tools", "on");
  if (form.dataset.turn === "again") {
    for (const { name, value } of byId("setup").querySelectorAll("[name^='var.']")) body.set(name, value);
  }
  showRefusal("");
  setBusy(true);
  composer.elements.message.focus();
  try {
    await play(form, body);
  } finally {
    setBusy(false);
  }
  // A button never gets the focus, since a key meant for the next message could approve something.
  const field = document.querySelector(".pending :is(input:not([type=hidden]), textarea)");
  if (!composer.elements.message.value) field?.focus();
});

on("keydown", "[name=message]", (_, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.requestSubmit();
});
on("paste", "[name=message]", (_, { clipboardData }) => {
  if (!clipboardData.files.length || clipboardData.getData("text/plain")) return;
  composer.elements.files.files = clipboardData.files;
  showAttached();
});
on("change", "[name=files]", showAttached);
on("click", "#attached", () => {
  composer.elements.files.value = "";
  showAttached();
  composer.elements.message.focus();
});

// A turn that asks for its checks' results must not be redrawn while it is being run again.
on("htmx:beforeRequest", ".exchange:has(.coming)", (_, event) => event.preventDefault());
on("htmx:afterSettle", "*", showTimes);
setInterval(showTimes, 500);
showTimes();
toEnd();
