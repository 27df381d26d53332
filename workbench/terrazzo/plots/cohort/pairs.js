// Draws what `choice` says, as `PairExplorer.choose` does in Python. Every control calls this.
const now = Object.fromEntries(Object.entries(choice.data).map(([key, [value]]) => [key, value]))

function squareOf({measure, outcome, row, column}) {
  const {directed, layers} = measures[measure], data = layers[outcome].squares
  const [down, across] = directed || row >= column ? [row, column] : [column, row]
  return [...data.row].findIndex((one, at) => one == down && data.column[at] == across)
}

function choose(changes) {
  const next = {...now, ...changes}, {layers} = measures[next.measure]
  if (!layers[next.outcome]) next.outcome = layers.length - 1
  if (squareOf(next) < 0) {
    const {squares: data, first} = layers[next.outcome]
    Object.assign(next, {row: data.row[first], column: data.column[first]})
  }
  outcomeButtons.active = next.outcome
  if (Object.keys(now).some((key) => now[key] != next[key])) {
    choice.data = Object.fromEntries(Object.entries(next).map(([key, value]) => [key, [value]]))
  }
}

function rowOf(table, index) {
  const width = table.shape[1]
  return Float32Array.from({length: width}, (_, at) => table[index * width + at])
}

const measure = measures[now.measure], layer = measure.layers[now.outcome]
const square = squareOf(now), feature = layer.squares.feature[square]
const pair = [...new Set(rowOf(measure.classes, feature))]
const values = rowOf(measure.images, feature)

function drawTissue(map, image, role) {
  const tissue = tissues[image], value = values[image]
  map.dots.data = {...tissue.dots}
  map.bar.data = {...tissue.bar}
  map.others.size = {value: tissue.size}
  map.pair.size = {value: tissue.size + 1.5}
  const signed = (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2)
  map.title.text = `${role}: ${isNaN(value) ? "no value" : signed}`
  map.heading.text = tissue.heading
  const lines = pair.map((at) => `● ${names[at]}: ${tissue.counts[at].toLocaleString("en")}`)
  map.keys.forEach((key, at) => (key.text = lines[at] ?? " "))
}

function draw() {
  if (squares.data.detail !== layer.squares.detail) squares.data = {...layer.squares}
  squares.selected.indices = [square]
  measureButtons.active = now.measure
  outcomeButtons.active = now.outcome
  for (const [model, changes] of [...measure.settings, ...layer.settings]) model.setv(changes)
  headline.text = layer.squares.pair[square]
  verdict.text = layer.squares.detail[square]
  for (const [source, columns] of measure.rows) {
    const own = Object.entries(columns).map(([name, table]) => [name, rowOf(table, feature)])
    source.data = {...source.data, ...Object.fromEntries(own)}
  }
  points.selected.indices = []
  picker.palette = names.map((_, at) => inks[pair.indexOf(at)] ?? inks[2])
  rowOf(measure.examples, feature).forEach((image, at) => drawTissue(maps[at], image, roles[at]))
}

// The image most like the patient comes first, and each further click shows the next.
function drawPatient(point) {
  const gap = (image) => Math.abs(values[image] - points.data.value[point])
  const own = tissues.flatMap((tissue, image) => (tissue.unit == units[point] ? [image] : []))
  own.sort((a, b) => isNaN(gap(a)) - isNaN(gap(b)) || gap(a) - gap(b))
  const map = maps[1], shown = own.findIndex((image) => tissues[image].dots.x === map.dots.data.x)
  if (own.length == 0) {
    map.title.text = "That patient's images are not among those kept here"
    return
  }
  const turn = (shown + 1) % own.length
  const count = own.length > 1 ? `, image ${turn + 1} of ${own.length}` : ""
  drawTissue(map, own[turn], `Clicked patient${count}`)
}

if (cb_obj === choice) {
  draw()
} else if (cb_obj === measureButtons) {
  if (cb_obj.active != now.measure) choose({measure: cb_obj.active})
} else if (cb_obj === outcomeButtons) {
  if (cb_obj.active != now.outcome) choose({outcome: cb_obj.active})
} else if (cb_obj === squares.selected) {
  const [at] = cb_obj.indices
  if (at === undefined) cb_obj.indices = [square]
  else if (at != square) choose({row: squares.data.row[at], column: squares.data.column[at]})
} else if (points.selected.indices.length) {
  drawPatient(points.selected.indices[0])
}
