// After a reload, JupyterLab may draw a plot before it has found the kernel, and the plot then
// hears nothing. A widget is drawn only once the kernel is there, so this runs within one.
(function rejoin(tries) {
  for (const [plot, managers] of window.PyViz?.shared_views ?? []) {
    const manager = managers.at(-1), kernel = window.PyViz.kernels[plot]
    if (!kernel || manager._client_comm?.connected !== false || manager.rejoined) continue
    manager.rejoined = true
    kernel.registerCommTarget(manager.comm_id, (comm) => {
      comm.onMsg = (message) => manager.msg_handler(message)
    })
    kernel.connectToComm(manager.client_comm_id).open()
  }
  if (tries) setTimeout(rejoin, 100, tries - 1)  // the plot may be drawn after the widget
})(600)
