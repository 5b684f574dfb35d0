// The stepper, whose steps come from the server.
const findStepper = () => document.querySelector("#stepper.stepper"); // the glossary has an entry with this id
const currentStep = () => Number(document.querySelector("#stepper .board").dataset.current);

// Previous and Next, pressed while a step loads, are counted and carried out when it has arrived.
let stepRequest = null;
let stepsOwed = 0;
document.addEventListener("htmx:beforeRequest", (event) => {
  if (isPoll(event)) return;
  stepRequest = event.detail.target.id === "stepper" ? event.detail.xhr : null;
  stepsOwed = 0;
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("#stepper [data-by]");
  if (!button || !stepRequest || stepRequest.readyState % XMLHttpRequest.DONE === 0) return;
  event.preventDefault();
  event.stopPropagation();
  stepsOwed += Number(button.dataset.by);
}, true);

function payOwedSteps() {
  const last = Number(document.querySelector("#stepper .board").dataset.steps);
  const step = Math.max(0, Math.min(currentStep() + stepsOwed, last));
  stepsOwed = 0;
  if (step !== currentStep()) document.querySelector(`#stepper .moves [data-go="${step}"]`).click();
}

// A step replaces the whole stepper. The reader keeps open panels, typed text, the focus and their place.
let beforeStep;
document.addEventListener("htmx:beforeSwap", (event) => {
  const stepper = findStepper();
  if (isPoll(event) || event.detail.target !== stepper) return;
  const asker = event.detail.requestConfig.elt;
  const readsEvidence = !asker.matches(".violation a") && stepper.querySelector(".board").getBoundingClientRect().bottom < innerHeight / 3;
  beforeStep = {
    state: readerState(stepper, asker),
    hadFocus: stepper.contains(document.activeElement),
    evidenceTop: readsEvidence && !asker.matches("form, #fork, #diverge") ? stepper.querySelector(".evidence").getBoundingClientRect().top : null,
  };
});

document.addEventListener("htmx:afterSettle", (event) => {
  const stepper = findStepper();
  if (event.target.id === "main" && stepper && currentStep() > 0) requestAnimationFrame(() => showCurrentStep(stepper));
  if (event.target.id === "main") measureBars();
  if (event.target !== stepper) return;
  restoreReaderState(stepper, beforeStep.state);
  if (beforeStep.hadFocus && document.activeElement === document.body) byId("next").focus({ preventScroll: true });
  if (beforeStep.evidenceTop === null) {
    showCurrentStep(stepper);
  } else {
    scrollSides(stepper);
    scrollBy(0, stepper.querySelector(".evidence").getBoundingClientRect().top - beforeStep.evidenceTop);
  }
  payOwedSteps();
});

addEventListener("pageshow", () => {
  const stepper = findStepper();
  if (stepper && currentStep() > 0 && !rememberedPlace() && !location.hash) showCurrentStep(stepper);
  else if (stepper) scrollSides(stepper);
});
