// Send the files that are chosen or dropped, one upload after another.
const CHUNK = 2 ** 21  // well within the websocket limits of Jupyter and of proxies

export function render({model}) {
  const label = document.createElement("label")
  label.innerHTML = `<svg viewBox="0 0 24 24"><path d="M12 16V4M6 10l6-6 6 6M4 21h16"/></svg>
    <span></span><input type="file">`
  label.querySelector("span").textContent = model.label
  const input = label.querySelector("input")
  input.multiple = model.multiple

  async function send(files) {
    model.send_msg({files: files.map(({name, size}) => ({name, size}))})
    if (files.reduce((sum, file) => sum + file.size, 0) > model.limit) return
    for (const file of files) {
      for (let at = 0; at < file.size; at += CHUNK) {
        model.send_msg({chunk: await file.slice(at, at + CHUNK).arrayBuffer()})
      }
    }
  }

  let queue = Promise.resolve()
  function take(chosen) {
    const files = [...chosen].slice(0, model.multiple ? undefined : 1)
    input.value = ""  // or choosing the same file again would do nothing
    if (files.length) {
      queue = queue.then(() => send(files)).catch(() => model.send_msg({unreadable: true}))
    }
  }

  input.addEventListener("change", () => take(input.files))
  for (const type of ["dragover", "dragleave", "drop"]) {
    label.addEventListener(type, (event) => {
      event.preventDefault()
      event.stopPropagation()
      label.classList.toggle("over", type == "dragover")
      if (type == "drop") take(event.dataTransfer.files)
    })
  }
  model.on("busy", () => label.classList.toggle("busy", model.busy))
  return label
}
