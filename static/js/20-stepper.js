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
