// Arrow keys press Previous and Next, unless something else has a use for them.
document.addEventListener("keydown", (event) => {
  const id = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  if (!id || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { target } = event;
  if (target.closest("input, select, textarea") || (target.matches(".scroll") && target.scrollWidth > target.clientWidth)) return;
  const link = document.querySelector(`a#${id}[href]`);
  if (!link) return;
  event.preventDefault();
  link.click();
});

// htmx keeps the focus only on an element with an id. From any other, it would fall back to the top of the page.
let stepperHadFocus = false;
document.addEventListener("htmx:beforeSwap", (event) => {
  if (!isPoll(event)) stepperHadFocus = event.detail.target.id === "stepper" && event.detail.target.contains(document.activeElement);
});
document.addEventListener("htmx:afterSettle", (event) => {
  if (event.target.id === "stepper" && stepperHadFocus && document.activeElement === document.body) {
    byId("next").focus({ preventScroll: true });
  }
});
