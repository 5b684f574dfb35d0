// Copy buttons. They stay hidden unless this script runs.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const copied = await copyText(button.parentElement.querySelector("code"));
  const label = button.firstElementChild;
  label.textContent = copied ? "Copied" : "Selected";
  byId("announcer").textContent = copied ? "Copied." : "The command is selected. Copy it with the keyboard.";
  setTimeout(() => (label.textContent = "Copy"), 2000);
});

async function copyText(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
    return true;
  } catch {
    // Plain http has no navigator.clipboard. If this way fails too, the selection is left for the reader.
    getSelection().selectAllChildren(element);
    const copied = document.execCommand("copy");
    if (copied) getSelection().removeAllRanges();
    return copied;
  }
}
