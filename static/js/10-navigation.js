// What htmx leaves to the page: focus, announcements, and requests that got no answer.
"use strict";

const byId = (id) => document.getElementById(id);
const isPoll = (event) => event.detail.requestConfig?.elt?.matches("#health, #poll");

document.addEventListener("htmx:afterSettle", (event) => {
  if (isPoll(event) || event.detail.xhr?.status >= 400) return;
  byId("notice").replaceChildren();
  if (event.target.id === "main") event.target.focus({ preventScroll: true });
  byId("announcer").textContent = document.querySelector("[data-announce]")?.dataset.announce ?? document.title;
});

// When the servers are back, the request that their absence failed is made again.
document.addEventListener("htmx:afterSettle", (event) => {
  if (isPoll(event) && !byId("health").querySelector(".bad:not(.unreachable)")) byId("notice").querySelector("[data-retry]")?.click();
});

// Only the dashboard's own error partials are fit to show. A proxy's page or a bare 401 is not.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr } = event.detail;
  if (xhr.status >= 400 && (isPoll(event) || !xhr.getResponseHeader("HX-Retarget"))) {
    event.detail.shouldSwap = false;
    unanswered(event);
  }
});
document.addEventListener("htmx:sendError", unanswered);
document.addEventListener("htmx:timeout", unanswered);

function unanswered(event) {
  if (isPoll(event)) byId("health").classList.add("stale");
  else byId("notice").replaceChildren(byId("no-answer").content.cloneNode(true));
}

document.addEventListener("htmx:afterRequest", (event) => {
  if (isPoll(event) && event.detail.successful) byId("health").classList.remove("stale");
});

// Dismiss goes with its notice, so it hands the focus back to what made the request.
let lastAsker;
document.addEventListener("htmx:beforeRequest", (event) => {
  if (!isPoll(event)) lastAsker = document.activeElement;
});
document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-dismiss]")) return;
  byId("notice").replaceChildren();
  (lastAsker?.isConnected ? lastAsker : byId("main")).focus({ preventScroll: true });
});

// On a narrow screen the navigation scrolls, and the current section must be in view.
function showCurrentSection() {
  const link = document.querySelector("#sections [aria-current]");
  if (link) link.parentElement.scrollLeft = link.offsetLeft - link.parentElement.clientWidth / 3;
}
showCurrentSection();
document.addEventListener("htmx:afterSettle", (event) => event.target.id === "main" && showCurrentSection());
