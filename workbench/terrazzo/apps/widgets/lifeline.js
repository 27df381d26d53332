// Say that the server is gone. Nothing comes from it then, so a run would look live for ever.
export function render({model, view}) {
  const notice = document.createElement("div")
  notice.role = "alert"
  notice.style = `position: fixed; inset: 0 0 auto; z-index: 2000; min-height: 44px; display: flex;
    align-items: center; gap: 16px; padding: 0 16px; background: #b2182b; color: white;
    font: 15px ${model.font}`
  const reload = document.createElement("button")
  reload.textContent = "Reload"
  reload.style = `padding: 5px 14px; border: 0; border-radius: 6px; background: white;
    color: #b2182b; font: inherit; cursor: pointer`
  reload.onclick = () => location.reload()
  notice.append(
    "The connection to the server is lost, and any run has ended. Once it is back, start again.",
    reload,
  )
  view.model.document.on_event("connection_lost", () => {
    document.body.append(notice)
    document.body.style.setProperty("--while-connected", "none")
  })
}
