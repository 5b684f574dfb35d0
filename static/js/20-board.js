// What the stepper and a recording share. A self-contained report carries only this file.
document.documentElement.classList.add("scripted");

const heightOf = (element) => element?.getBoundingClientRect().height ?? 0;

// Tells the style sheet how tall the bars are that stay in view. That depends on the font and the width.
function measureBars() {
  const sizes = { controls: ".controls", head: ".side > header", choices: ".free" };
  for (const [name, selector] of Object.entries(sizes)) {
    const height = Math.max(0, ...[...document.querySelectorAll(selector)].map(heightOf));
    document.documentElement.style.setProperty(`--${name}`, `${height}px`);
  }
}
addEventListener("resize", measureBars);

// On a phone each side scrolls by itself.
function scrollSides(stepper) {
  measureBars();
  for (const row of stepper.querySelectorAll(".row.current")) {
    const side = row.parentElement;
    side.scrollTop = Math.min(row.offsetTop, row.offsetTop + row.offsetHeight - side.clientHeight);
  }
}

// Scrolls as little as will show the current step, clear of the bars above and below it.
function showCurrentStep(stepper) {
  scrollSides(stepper);
  const row = stepper.querySelector(".row.current") ?? stepper.querySelector(".row");
  if (!row) return;
  let above = heightOf(stepper.querySelector(".controls"));
  let { top, bottom } = row.getBoundingClientRect();
  if (getComputedStyle(row.parentElement).overflowY === "auto") {
    top = stepper.querySelector(".board").getBoundingClientRect().top;
    bottom = [...stepper.querySelectorAll(".rows")].at(-1).getBoundingClientRect().bottom;
  } else {
    above += heightOf(stepper.querySelector(".side > header"));
    // The score comes too, if it is near.
    bottom = Math.max(bottom, Math.min(stepper.querySelector(".board").getBoundingClientRect().bottom, bottom + 120));
    // So does the explanation, at the step that it is about.
    const why = stepper.querySelector(row.matches(".parting") ? ".why" : ".why.same");
    if (why && !stepper.querySelector(".free")) bottom = why.getBoundingClientRect().bottom;
  }
  const down = Math.max(0, bottom + 8 - (innerHeight - heightOf(stepper.querySelector(".free"))));
  scrollBy(0, Math.min(down, top - above));
}

// The arrow keys press Previous and Next of the first board in view, unless something else has a use for them.
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!by || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { target } = event;
  if (target.closest("input, select, textarea") || (target.matches(".scroll") && target.scrollWidth > target.clientWidth)) return;
  const stepper = [...document.querySelectorAll(".stepper")].find((s) => s.checkVisibility() && s.getBoundingClientRect().bottom > 0);
  if (!stepper) return;
  event.preventDefault();
  stepper.querySelector(`[data-by="${by}"]`).click();
});

// A recording holds every step, and shows one.
function showRecordedStep(recording, wanted) {
  const board = recording.querySelector(".board");
  const last = Number(board.dataset.steps);
  const step = Math.max(0, Math.min(wanted, last));
  board.dataset.current = step;
  for (const row of board.querySelectorAll(".row")) {
    row.classList.toggle("current", Number(row.dataset.step) === step);
    row.classList.toggle("ahead", Number(row.dataset.step) > step);
  }
  for (const link of board.querySelectorAll("[data-go]")) {
    link.classList.toggle("ahead", Number(link.dataset.go) > step);
    link.ariaCurrent = Number(link.dataset.go) === step ? "step" : null;
  }
  for (const evidence of recording.querySelectorAll("[data-evidence]")) evidence.hidden = Number(evidence.dataset.evidence) !== step;
  for (const button of recording.querySelectorAll("[data-by]")) {
    const link = board.querySelector(`[data-go="${step + Number(button.dataset.by)}"]`);
    Object.assign(button, { role: "link", tabIndex: 0, ariaDisabled: link ? null : "true" });
    if (link) button.href = link.href;
    else button.removeAttribute("href");
  }
  const position = recording.querySelector(".position");
  position.ariaLive = "polite";
  position.firstElementChild.textContent = `Step ${step} of ${last}`;
  position.lastElementChild.textContent = board.querySelector(`[data-go="${step}"] .number + span`)?.textContent ?? "Nothing has run yet";
}

document.addEventListener("click", (event) => {
  const link = event.target.closest(".recording :is([data-go], [data-by])");
  if (!link) return;
  event.preventDefault();
  const recording = link.closest(".recording");
  const board = recording.querySelector(".board");
  const readsEvidence = link.dataset.by && board.getBoundingClientRect().bottom < innerHeight / 3;
  showRecordedStep(recording, Number(link.dataset.go ?? Number(board.dataset.current) + Number(link.dataset.by)));
  if (!readsEvidence) showCurrentStep(recording);
});

function startRecordings() {
  for (const recording of document.querySelectorAll(".recording:not(.started)")) {
    recording.classList.add("started");
    showRecordedStep(recording, Number(recording.querySelector(".board").dataset.current));
    scrollSides(recording);
  }
}
startRecordings();
document.addEventListener("htmx:afterSettle", startRecordings);
