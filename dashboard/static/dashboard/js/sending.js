// Sends every form so that it acts once, and keeps what was typed if it does not arrive.
import { headers, on, toast } from "./frame.js";

const KEPT = "What you typed is still here, so try again.";
const latest = new Map(); // This keeps the last submission to each address.
let isRepeat = false; // This is true during a double click's second click, or while a key is held.

/** The server acts once for each id, so a submission keeps its id until it has been answered. */
function submissionTo(address) {
  const last = latest.get(address);
  if (last && (isRepeat || !last.answered)) return last;
  latest.set(address, { id: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  return latest.get(address);
}

/** A proxy may answer with an error although the server has acted. */
function noteAnswer(submission, status) {
  submission.answered = status > 0 && status < 500;
  if (status === 401) document.getElementById("logged-out").showModal();
}

/** Post a `FormData`. A refusal comes in the API's shape of error. */
export async function post(address, body, submission = submissionTo(address)) {
  body.delete("csrfmiddlewaretoken"); // The header's is newer, if the user has logged in again.
  const response = await fetch(address, { method: "POST", body, headers: { ...headers, "X-Submission": submission.id } });
  noteAnswer(submission, response.status);
  return response;
}

/** A browser shows only a page that it asked for itself. The server repeats its answer to this id. */
function showAnswer(address, body, { id }) {
  const copy = Object.assign(document.createElement("form"), { method: "post", action: address, hidden: true });
  body.set("csrfmiddlewaretoken", headers["X-CSRFToken"]);
  body.set("_submission", id);
  copy.enctype = "multipart/form-data";
  copy.addEventListener("formdata", ({ formData }) => body.forEach((value, name) => formData.append(name, value)));
  document.body.appendChild(copy).submit();
}

/** Back cannot show the answer to a POST, so the history entry becomes a GET before it is left. */
function forgetPost() {
  history.replaceState(history.state, "", location.href);
}

async function submit(form, submitter) {
  const address = submitter?.getAttribute("formaction") || form.getAttribute("action") || location.href;
  const [body, submission] = [new FormData(form, submitter), submissionTo(address)];
  if (isRepeat && submission.isSent) return; // A second answer would load the next page again.
  submission.isSent = true;
  const response = await post(address, body, submission).catch(() => null);
  if (!response) return toast(`The server cannot be reached. ${KEPT}`, "error");
  if (response.status >= 500) return toast(`The server failed. ${KEPT}`, "error");
  if (response.status === 401) return;
  if (response.headers.get("Content-Type") === "application/json") {
    const { errors } = await response.json();
    return toast(errors.map(({ detail }) => detail).join(" "), "error");
  }
  submission.answered = false; // Another click, while the next page loads, is the same submission.
  form.dispatchEvent(new Event("sent", { bubbles: true }));
  forgetPost();
  const next = response.redirected ? response.url : response.headers.get("HX-Redirect");
  if (next) location.assign(next);
  else showAnswer(address, body, submission);
}

function noteRepeat(event) {
  isRepeat = event.repeat || event.detail > 1;
  setTimeout(() => (isRepeat = false));
}
for (const type of ["click", "keydown"]) addEventListener(type, noteRepeat, { capture: true });
addEventListener("pageshow", ({ persisted }) => persisted && latest.clear());

// On the window, this runs after every listener that may hold the form back.
addEventListener("submit", (event) => {
  if (event.defaultPrevented || !event.target.matches("#main form[method=post]")) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

on("click", "a[href]", forgetPost);

on("htmx:configRequest", "*", (_, { detail }) => {
  Object.assign(detail.headers, headers);
  if (detail.verb !== "post") return;
  detail.formData.delete("csrfmiddlewaretoken");
  detail.submission = submissionTo(detail.path);
  detail.headers["X-Submission"] = detail.submission.id;
});
on("htmx:beforeSend", "*", (_, { detail: { xhr, requestConfig } }) => {
  if (!requestConfig.submission) return;
  xhr.addEventListener("readystatechange", () => {
    const leaves = xhr.getResponseHeader("HX-Redirect");
    if (xhr.readyState === xhr.HEADERS_RECEIVED && !leaves) noteAnswer(requestConfig.submission, xhr.status);
  });
});
on("htmx:sendError", "*", () => toast("The server cannot be reached.", "error"));
on("htmx:responseError", "*", (_, { detail: { xhr } }) => {
  if (xhr.getResponseHeader("HX-Trigger") || xhr.status === 401) return;
  const isExplained = xhr.getResponseHeader("Content-Type") === "application/json";
  toast(isExplained ? JSON.parse(xhr.response).errors[0].detail : "That failed. Load the page again and retry.", "error");
});

// After Back, a browser would put old text beside the new page's `based_on`, and a save would then
// undo what others have saved since.
function forbidRestoring() {
  for (const form of document.querySelectorAll("#main form[method=post]")) form.setAttribute("autocomplete", "off");
}
forbidRestoring();
on("htmx:load", "*", forbidRestoring);
