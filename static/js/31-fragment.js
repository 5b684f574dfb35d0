// Opens the details element around a link's target, for browsers that do not do so themselves.
function revealTarget() {
  const target = document.querySelector("details:not([open]) > :target");
  if (!target) return;
  target.parentElement.open = true;
  target.scrollIntoView();
}
addEventListener("load", revealTarget);
addEventListener("hashchange", revealTarget);
