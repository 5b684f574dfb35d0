// Back, Forward and Reload return to where the reader was, with what they had opened and typed.
// The browser cannot do it: htmx changes pages within one document, and Back loads a new one.

// Storage may be full or forbidden. Then nothing is remembered.
const memory = {
  get(key) {
    try { return JSON.parse(sessionStorage.getItem(key)); } catch { return null; }
  },
  set(key, value) {
    try { sessionStorage.setItem(key, JSON.stringify(value)); } catch {}
  },
};

const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const fieldKey = (field) => [field.form?.id, field.name, isTick(field) ? field.value : ""].join(" ");
const fieldsOf = (root) => [...root.querySelectorAll("textarea, input:not([type=hidden], [type=password])")];
const panelsOf = (root) => [...root.querySelectorAll("details")].map((panel, i) => [panel.id || i, panel]);

// What the reader has changed below root, except in a form that they have sent.
function readerState(root, sent) {
  const typed = fieldsOf(root).filter((field) => field.form !== sent && (isTick(field) ? field.checked !== field.defaultChecked : field.value !== field.defaultValue));
  return {
    open: Object.fromEntries(panelsOf(root).map(([key, panel]) => [key, panel.open])),
    typed: Object.fromEntries(typed.map((field) => [fieldKey(field), isTick(field) ? field.checked : field.value])),
  };
}

function restoreReaderState(root, { open, typed }) {
  for (const [key, panel] of panelsOf(root)) panel.open = open[key] ?? panel.open;
  for (const field of fieldsOf(root).filter((field) => fieldKey(field) in typed)) {
    field[isTick(field) ? "checked" : "value"] = typed[fieldKey(field)];
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

// After Back the address changes before the page does, so the page's own address is kept here.
// htmx reloads the page for a history entry that it has made.
const address = () => location.href;
let shownAddress = address();
document.addEventListener("htmx:afterSettle", (event) => {
  if (!isPoll(event)) shownAddress = address();
});
addEventListener("hashchange", () => {
  if (!history.state?.htmx) shownAddress = address();
});

function rememberPlace() {
  memory.set("place " + shownAddress, { y: scrollY, ...readerState(byId("main")) });
}
document.addEventListener("htmx:beforeSwap", (event) => isPoll(event) || rememberPlace());
document.addEventListener("click", (event) => event.target.closest('a[href^="#"]') && rememberPlace(), true);
addEventListener("pagehide", () => shownAddress === address() && rememberPlace());
addEventListener("popstate", (event) => {
  if (!event.state?.htmx) return;
  rememberPlace();
  history.scrollRestoration = "manual"; // or the browser would restore the place of the page that is being left
}, true);

const rememberedPlace = () => performance.getEntriesByType("navigation")[0]?.type !== "navigate" && memory.get("place " + address());

addEventListener("pageshow", (event) => {
  const place = rememberedPlace();
  if (!place || event.persisted) return;
  restoreReaderState(byId("main"), place);
  measureBars();
  scrollTo(0, place.y);
});

// A browser drops a click if its button is replaced between press and release, as by a step that arrives.
let pressed;
document.addEventListener("pointerdown", (event) => {
  pressed = event.button === 0 ? event.target.closest("a[id], button[id]") : null;
});
document.addEventListener("pointerup", (event) => {
  const released = document.elementFromPoint(event.clientX, event.clientY)?.closest("a[id], button[id]");
  if (event.pointerType === "mouse" && pressed && !pressed.isConnected && released?.id === pressed.id) released.click();
});
