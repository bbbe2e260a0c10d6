// The page's elements. Whatever comes from the project goes into them as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

export function say(notes, error) {
  byId("messages").replaceChildren(
    ...notes.map((note) => element("p", note)),
    ...(error ? [element("p", error, { className: "error" })] : []),
  );
}

byId("messages").onclick = () => getSelection().isCollapsed && say([]);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A chosen file, as the server takes it. */
export function upload(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} has changed or moved. Choose it again.`));
    reader.readAsDataURL(file);
  });
}
