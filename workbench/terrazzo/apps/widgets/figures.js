// Draw Bokeh figures out of sight, and send each one back as a PNG.
const SCALE = 3

async function pictures(item) {
  const stage = document.createElement("div")
  stage.style = "position: fixed; top: 0; left: 0; opacity: 0; z-index: -1; pointer-events: none"
  document.body.append(stage)
  // Bokeh sizes its canvases by this ratio, and has no option for it.
  const ratio = Object.getOwnPropertyDescriptor(window, "devicePixelRatio")
  Object.defineProperty(window, "devicePixelRatio", {value: SCALE, configurable: true})
  try {
    const views = await Bokeh.embed.embed_item(item, stage)
    const [root] = views.roots
    const {document: drawn} = root.model
    if (!drawn.is_idle) {
      await new Promise((resolve) => drawn.idle.connect(resolve))
    }
    await root.ready
    const urls = root.child_views.map((view) => view.export("png").canvas.toDataURL())
    views.clear()
    Bokeh.documents.splice(Bokeh.documents.indexOf(drawn), 1)
    return urls
  } finally {
    Object.defineProperty(window, "devicePixelRatio", ratio)
    stage.remove()
  }
}

export function render({model}) {
  model.on("msg:custom", async (item) => {
    for (const url of await pictures(JSON.parse(item))) {
      model.send_msg(url)
    }
  })
}
