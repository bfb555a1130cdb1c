// What the reader can do in any view. Forms and the address are kept equal, and `data-action` names a click's effect.

import { currentRoute, linkTo } from "./route.js";

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Record<string, (target: Element) => void>} */
const ACTIONS = {
  top: () => scrollTo(0, 0),
  list() {
    byId("filters").scrollIntoView();
    byId("filters").querySelector("h2")?.focus();
  },
  notices: () => byId("notices").scrollIntoView(),
  reload: () => location.reload(),
  async copy(button) {
    const text = /** @type {Element} */ (button.previousElementSibling);
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP.
      getSelection()?.selectAllChildren(text);
      button.textContent = "Selected";
    }
  },
};

/** Gives each field of a form the value of the address's parameter of that name. */
export function fillForms() {
  const { params } = currentRoute();
  /** @type {NodeListOf<HTMLInputElement | HTMLSelectElement>} */
  const fields = document.querySelectorAll("form :is(input, select)[name]");
  for (const field of fields) {
    const value = params.get(field.name) ?? "";
    if (field.value !== value) field.value = value;
  }
}

/** `onTyping` is called once a field has changed the address. @type {(onTyping: () => void) => void} */
export function listen(onTyping) {
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element)) return;
    // So that Back returns to this place.
    if (target.closest("a")) history.replaceState({ scrollY }, "");
    const control = target.closest("[data-action]");
    if (control) ACTIONS[control.getAttribute("data-action") ?? ""](control);
  });
  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return;
    event.preventDefault();
    search.focus();
  });
  document.addEventListener("submit", (event) => event.preventDefault());
  document.addEventListener("input", ({ target }) => {
    const field = /** @type {HTMLInputElement} */ (target);
    const resets = field.dataset.resets ?? `offset ${field.form?.dataset.resets ?? ""}`;
    const cleared = Object.fromEntries(resets.split(" ").map((name) => [name, ""]));
    history.replaceState(null, "", linkTo(currentRoute(), { ...cleared, [field.name]: field.value }));
    onTyping();
  });
}
