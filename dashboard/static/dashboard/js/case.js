// Uploads the case form's files, and moves its messages when the type changes.
import { on, toast } from "./frame.js";
import { post } from "./sending.js";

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
  const stored = await post(input.dataset.to, body)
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

// One call and a conversation keep their messages in different controls. The server moves them.
on("change", "[name=test_type]", async (type) => {
  const drawn = form.elements.laid_out_for.value;
  if ((type.value === "conversation") === (drawn === "conversation")) return;
  const body = new FormData(form);
  body.set("then", "preview");
  const controls = [...form.elements].filter((each) => !each.disabled);
  for (const each of controls) each.disabled = true;
  const answer = uploading ? "" : await post(form.getAttribute("action") ?? location.href, body)
    .then((response) => response.text())
    .catch(() => "");
  for (const each of controls) each.disabled = false;
  const fresh = new DOMParser().parseFromString(answer, "text/html").getElementById(form.id);
  if (fresh) {
    form.replaceChildren(...fresh.childNodes);
    htmx.process(form);
  } else {
    fill(type, drawn);
    toast(`The type was not changed. ${uploading ? "A file is still being uploaded." : "Try again."}`, "error");
  }
  control("test_type").focus();
});

form.addEventListener("submit", (event) => {
  if (!uploading) return;
  event.preventDefault();
  toast("A file is still being uploaded.");
});
