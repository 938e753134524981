// Leads from a stored text in the preview to the control that holds it.
import { on } from "./frame.js";

on("click", "[data-edit]", ({ dataset: { edit } }) => {
  const under = [...document.getElementById("case-form").elements].filter(
    (each) => `${each.name}.`.startsWith(`${edit}.`) && each.type !== "hidden" && !each.closest("[hidden]"),
  );
  const control = under.find(({ name }) => /\.(text|value)$/.test(name)) ?? under[0];
  for (let fold = control; (fold = fold?.parentElement.closest("details")); ) fold.open = true;
  control?.scrollIntoView({ block: "center" });
  control?.focus();
});
