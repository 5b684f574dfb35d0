// Keeps the reader's place as steps replace the stepper: open panels stay open, and the new row comes into view.
let openPanels = [];

document.addEventListener("htmx:beforeSwap", () => {
  openPanels = [...document.querySelectorAll("#stepper details[id][open]")].map((panel) => panel.id);
});

document.addEventListener("htmx:afterSwap", (event) => {
  if (event.target.id !== "stepper") return;
  for (const id of openPanels) byId(id)?.setAttribute("open", "");
  // Only downwards: someone who is reading the evidence below stays there. In free play the choices stay in view.
  const row = document.querySelector("#stepper:not(:has(.free)) .row.current");
  if (row && row.getBoundingClientRect().bottom > innerHeight) row.scrollIntoView({ block: "center" });
});
