// Conveniences only: every page works without this file.

// A button with data-copy="ID" copies that element's text.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
  const label = button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1500);
});

// A box with data-ticks="NAME" ticks every box of that name in its form.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.ticks) return;
  for (const box of target.form.querySelectorAll(`[name=${target.dataset.ticks}]`)) box.checked = target.checked;
});

const typedFields = () => [...document.querySelectorAll("textarea, input[type=text]")].filter((field) => field.form?.getAttribute("method") === "post");

// Leaving by a link, or by another form, asks first if that would lose what was typed, or what was sent and refused.
let submitted = null;
document.addEventListener("submit", ({ target }) => (submitted = target));
window.addEventListener("beforeunload", (event) => {
  const isRefused = (field) => field.value && field.type === "textarea" && field.form.querySelector(".errorlist, [role=alert]");
  const isUnsaved = (field) => field.form !== submitted && (field.value !== field.defaultValue || isRefused(field));
  if (typedFields().some(isUnsaved)) event.preventDefault();
});

// In the timeline, the mark follows the event whose detail is shown.
document.addEventListener("click", ({ target }) => {
  const link = target.closest(".timeline a");
  if (!link) return;
  document.querySelector(".timeline [aria-current]")?.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
});

// Work that ends reloads the page. It must not while the page holds text that is not saved, or was refused.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const typed = typedFields().some((field) => field.value !== field.defaultValue);
  if (typed || document.querySelector("form :is(.errorlist, [role=alert])")) detail.headers["Faultcap-Editing"] = "1";
});

// Bring what is current into view inside its own scrolling box, leaving the page where it is.
for (const box of document.querySelectorAll(".timeline, .sidebar nav")) {
  const current = box.querySelector("[aria-current]");
  if (!current) continue;
  const [inner, outer] = [current.getBoundingClientRect(), box.getBoundingClientRect()];
  box.scrollBy(inner.left - outer.left - (outer.width - inner.width) / 2, inner.top - outer.top - outer.height / 2);
}

document.documentElement.classList.add("scripted");
