// Keeps the live part of a page current. htmx polls; the answer is patched into the page node by node,
// so the focus, a selection, a half-typed form and the scroll position all stay as they are.

// A poll is no navigation, so the listeners that announce one or show a notice must not hear of it.
function onPoll(name, listener) {
  addEventListener(name, (event) => {
    const poller = event.detail.requestConfig?.elt;
    if (poller?.id !== "poll") return;
    event.stopPropagation();
    if (poller.isConnected) listener(event);
  }, true);
}

onPoll("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});
onPoll("htmx:afterSettle", () => {});
onPoll("htmx:sendError", () => showPollTrouble());
onPoll("htmx:timeout", () => showPollTrouble());

addEventListener("htmx:beforeSwap", (event) => {
  if (event.detail.requestConfig?.elt?.id === "poll") event.detail.shouldSwap = false;
}, true);

onPoll("htmx:beforeSwap", (event) => {
  const answer = new DOMParser().parseFromString(event.detail.xhr.responseText, "text/html");
  const [live, fresh] = [byId("live"), answer.getElementById("live")];
  if (!fresh) return showPollTrouble(answer.querySelector(".notice p")?.textContent);

  const hadFocus = live.contains(document.activeElement);
  patchNode(live, fresh);
  htmx.process(live);
  if (hadFocus && !live.contains(document.activeElement)) live.focus({ preventScroll: true });
  byId("poll-status").replaceChildren();
});

function showPollTrouble(cause = "The dashboard is not answering.") {
  const text = `This page has stopped updating. ${cause}`;
  if (byId("poll-status").textContent !== text) byId("poll-status").textContent = text;
}

// htmx remembers where a link or form leads, so one that leads elsewhere is another node.
const nodeKey = (node) =>
  node.nodeType === Node.ELEMENT_NODE ? [node.nodeName, node.id, node.getAttribute("href"), node.getAttribute("action")].join(" ") : node.nodeName;

function patchNode(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  // What is gone goes first, so that a node that stays is moved only if the order has changed.
  const spare = new Map();
  for (const child of node.childNodes) spare.set(nodeKey(child), [...(spare.get(nodeKey(child)) ?? []), child]);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(nodeKey(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();

  let place = node.firstChild;
  for (const [kept, child] of pairs) {
    // Moving an element would take its focus, so text gives way to it.
    while (kept?.nodeType === Node.ELEMENT_NODE && place && place.nodeType !== Node.ELEMENT_NODE) {
      const text = place;
      place = place.nextSibling;
      text.remove();
    }
    if (kept && kept === place) place = place.nextSibling;
    else node.insertBefore(kept ?? child, place);
    if (kept) patchNode(kept, child);
  }
}
