// The form for a scenario: line numbers, and a draft that outlives the page.
const draftKey = (file) => "draft " + file;

function numberLines() {
  const [editor, numbers] = [byId("scenario"), byId("line-numbers")];
  const wrong = Number(document.querySelector("#mistake [data-line]")?.dataset.line);
  numbers.replaceChildren(...editor.value.split("\n").map((_, i) =>
    Object.assign(document.createElement(i + 1 === wrong ? "mark" : "span"), { textContent: i + 1 })));
  numbers.scrollTop = editor.scrollTop;
}

function openEditor() {
  const editor = byId("scenario");
  if (!editor) return;
  editor.value = memory.get(draftKey(editor.dataset.file)) ?? editor.value;
  editor.addEventListener("input", () => {
    memory.set(draftKey(editor.dataset.file), editor.value);
    numberLines();
  });
  editor.addEventListener("scroll", () => (byId("line-numbers").scrollTop = editor.scrollTop));
  editor.form.addEventListener("reset", () => {
    editor.value = editor.defaultValue;
    byId("mistake").replaceChildren();
    editor.dispatchEvent(new Event("input"));
  });
  numberLines();
}
openEditor();

// Edit brings back the text as it was typed, with its comments, which the link does not hold.
let sentText;
document.addEventListener("htmx:beforeRequest", (event) => {
  if (!isPoll(event)) sentText = event.target.id === "paste" ? byId("scenario").value : undefined;
});
document.addEventListener("htmx:afterSettle", (event) => {
  if (event.target.id === "mistake") {
    numberLines();
    event.target.scrollIntoView({ block: "nearest" });
  }
  if (event.target.id !== "main") return;
  if (sentText && byId("edit")) memory.set(draftKey(new URL(byId("edit").href).searchParams.get("file")), sentText);
  openEditor();
});
