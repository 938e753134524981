// The case form: uploads, and the message that follows a change of type.
import { headers, on, toast } from "./frame.js";

const form = document.getElementById("case-form");
const control = (name) => form.querySelector(`[name="${CSS.escape(name)}"]:not([type=hidden])`);
let uploading = 0;

function fill(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

on("change", "[data-upload]", async (input) => {
  if (!input.files.length) return;
  const body = new FormData();
  body.set("file", input.files[0]);
  uploading++;
  const stored = await fetch(input.dataset.to, { method: "POST", headers, body })
    .then((response) => response.json())
    .catch(() => ({}));
  uploading--;
  if (!stored.file_uri) {
    input.value = "";
    return toast(stored.error ?? stored.errors?.[0].detail ?? "The upload failed.", "error");
  }
  const row = input.dataset.upload.replace(/file_uri$/, "");
  const [kind] = stored.mime_type.split("/");
  fill(control(`${row}file_uri`), stored.file_uri);
  fill(control(`${row}mime_type`), stored.mime_type);
  fill(control(`${row}type`), ["image", "audio", "video"].includes(kind) ? kind : "url");
});

on("change", "[name=test_type]", (type) => {
  const rows = form.querySelector("[data-rows=transcript]");
  const firstTurn = () => rows.querySelector(":scope > .entries textarea");
  const talks = type.value === "conversation";
  if (talks && !firstTurn()) rows.querySelector(":scope > [data-add]").click();
  type.focus();
  const message = control("message.text");
  const [from, to] = talks ? [message, firstTurn()] : [firstTurn(), message];
  if (from && to && !to.value) fill(to, from.value);
});

form.addEventListener("submit", (event) => {
  if (!uploading) return;
  event.preventDefault();
  toast("A file is still being uploaded.");
});
