// Save each file that is sent.
export function render({model}) {
  model.on("msg:custom", ({name, content}) => {
    const text = atob(content), bytes = new Uint8Array(text.length)
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at)
    const link = document.createElement("a")
    link.download = name
    link.href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}))
    link.click()
    setTimeout(() => URL.revokeObjectURL(link.href), 60000)
  })
}
