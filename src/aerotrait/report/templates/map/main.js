// The interactive map. viewer.py writes its data. Users' text reaches the page by textContent only.
import { byId, dataOf, distinct, element, isKnown, unpack } from "page/basics.js";

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (isKnown(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

/** A trial's plots, each with its outline and bounding box: in metres if it is `toScale`. */
async function loadField(text) {
  const field = await unpack(text);
  field.plots = field.ids.map(() => ({ path: new Path2D(), x: [], y: [] }));
  field.rings.forEach((ring, at) => {
    const plot = field.plots[field.owners[at]];
    for (let i = 0; i < ring.length; i += 2) {
      plot.path[i ? "lineTo" : "moveTo"](ring[i], ring[i + 1]);
    }
    plot.path.closePath();
    plot.x = extent([...plot.x, ...ring.filter((_, i) => i % 2 === 0)]);
    plot.y = extent([...plot.y, ...ring.filter((_, i) => i % 2 === 1)]);
  });
  field.x = extent(field.plots.flatMap((plot) => plot.x));
  field.y = extent(field.plots.flatMap((plot) => plot.y));
  return field;
}

async function loadPicture({ source, matrix }) {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  return { image, matrix };
}

/** What a layer can be coloured by: for each choice, a value for every plot. */
function colourings(layer, columns) {
  const { value, lower, upper, measured, z } = columns;
  const choices = { [layer.level ? "Predicted" : "Class"]: value };
  if (z) choices["z-score"] = z;
  if (lower) {
    choices["Interval width"] = lower.map((low, i) => (isKnown(low) ? upper[i] - low : null));
  }
  if (measured) choices.Measured = measured;
  return choices;
}

/** Each plot's colour, and the legend that explains them. */
function paint(layer, columns, choice, scales) {
  const values = colourings(layer, columns)[choice];
  const predicted = choice !== "Measured";
  const impossible = values.map((_, i) => predicted && columns.in_range?.[i] === 0);
  const unusual = values.map((_, i) => predicted && columns.in_domain?.[i] === 0);
  const legend = [element("b", `${layer.column}: ${choice}`)];
  const key = (background, text, count) => {
    const entry = element("span", `${text} (${count.toLocaleString("en")})`);
    entry.prepend(element("i"));
    entry.firstChild.style.background = background;
    if (count) legend.push(entry);
  };
  let colourOf = (value) => layer.colours[layer.classes.indexOf(value)];
  layer.classes.forEach((name) =>
    key(colourOf(name), name, values.filter((v) => v === name).length)
  );
  if (!layer.classes.length) {
    const centred = choice === "z-score";
    const shades = centred ? scales.diverging : scales.sequential;
    const possible = values.filter((_, i) => !impossible[i]);
    const [low, high] = centred ? [-scales.zLimit, scales.zLimit] : extent(possible);
    const share = (value) => Math.min(1, Math.max(0, (value - low) / (high - low || 1)));
    colourOf = (value) => shades[Math.round(share(value) * (shades.length - 1))];
    const ramp = Object.assign(element("i"), { className: "ramp" });
    ramp.style.background = `linear-gradient(to right, ${shades})`;
    const [decimals, unit] = centred ? [0, "SD"] : [layer.decimals, layer.unit];
    const entry = element("span");
    entry.append(low.toFixed(decimals), ramp, `${high.toFixed(decimals)} ${unit}`);
    if (low <= high) legend.push(entry);
  }
  const colours = values.map((value, i) =>
    impossible[i] ? scales.impossible : isKnown(value) ? colourOf(value) : scales.missing
  );
  const hatch = "repeating-linear-gradient(135deg, grey 0 3px, white 3px 4px)";
  key(scales.impossible, "outside the trait's range", impossible.filter(Boolean).length);
  key(scales.missing, "no value", values.filter((v, i) => !isKnown(v) && !impossible[i]).length);
  key(hatch, "unlike the training plots", unusual.filter(Boolean).length);
  return { colours, unusual, legend };
}

/** What to say about one plot, as labels and texts. */
function describe(layer, columns, field, at) {
  const own = Object.fromEntries(Object.entries(columns).map(([key, all]) => [key, all[at]]));
  const withUnit = (text) => `${text} ${layer.unit}`.trim();
  const rounded = (value) => value.toFixed(layer.decimals);
  const amount = (value) => (layer.classes.length ? value : withUnit(rounded(value)));
  const level = `${Math.round(100 * layer.level)}%`;
  const lines = [["Plot", field.ids[at]]];
  for (const [tag, values] of field.tags) if (values[at]) lines.push([tag, values[at]]);
  const absent = own.left_out ? `none: the plot is ${own.left_out}` : "none";
  lines.push([
    layer.level ? "Predicted" : "Class",
    isKnown(own.value) ? amount(own.value) : absent,
  ]);
  if (isKnown(own.lower)) {
    lines.push([`${level} interval`, `${rounded(own.lower)} to ${amount(own.upper)}`]);
  }
  if (isKnown(own.set)) lines.push([`${level} set`, own.set]);
  if (isKnown(own.z)) lines.push(["z-score", own.z.toFixed(2)]);
  if (isKnown(own.measured)) {
    lines.push(["Measured", layer.classes.length ? own.measured : withUnit(own.measured)]);
  }
  if (isKnown(own.out_of_fold)) lines.push(["Predicted when held out", amount(own.out_of_fold)]);
  if (own.in_range === 0) lines.push(["Caution", "outside the trait's range"]);
  if (own.in_domain === 0) lines.push(["Caution", "unlike the training plots"]);
  return lines;
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "white";
  for (let i = 0; i < 6; i++) pen.fillRect(i, 5 - i, 1, 1);
  return context.createPattern(tile, "repeat");
}

class FieldMap {
  constructor(data) {
    this.data = data;
    this.canvas = byId("map");
    this.context = this.canvas.getContext("2d");
    this.hatch = hatching(this.context);
    this.loaded = new Map();
    this.pointers = new Map();
    this.hovered = this.pinned = -1;
    this.listen();
    this.listenToPointers();
  }

  once(key, load) {
    if (!this.loaded.has(key)) this.loaded.set(key, load(key));
    return this.loaded.get(key);
  }

  /** Fill a menu, keeping its choice if it is still on offer. */
  offer(name, options, initial = options[0]) {
    const menu = byId(`choose-${name}`);
    const chosen = options.includes(menu.value) ? menu.value : initial;
    menu.replaceChildren(...options.map((option) => new Option(option, option)));
    menu.value = chosen;
    menu.parentElement.hidden = options.length < 2;
    return chosen;
  }

  async update() {
    let layers = this.data.layers;
    for (const key of ["map", "column", "flight"]) {
      const options = distinct(layers.map((layer) => layer[key]));
      const chosen = this.offer(key, options, options.at(key === "flight" ? -1 : 0));
      layers = layers.filter((layer) => layer[key] === chosen);
    }
    const layer = (this.wanted = layers[0]);
    const backdrop = this.data.backdrops[layer.flight];
    this.canvas.ariaBusy = true;
    const [field, columns, picture] = await Promise.all([
      this.once(this.data.fields[layer.trial], loadField),
      unpack(layer.values),
      backdrop && this.once(this.data.pictures[backdrop], loadPicture),
    ]);
    if (layer !== this.wanted) return; // a later choice overtook this one
    const moved = field !== this.field;
    Object.assign(this, { layer, field, columns, picture });
    if (moved) this.hovered = this.pinned = -1;
    if (moved) this.fit();
    const source = backdrop ? ` The picture is of flight ${backdrop}.` : "";
    const label = layer.simulated ? `${this.data.simulated}. ` : "";
    byId("map-note").textContent =
      `${label}Trial ${layer.trial}, flight ${layer.flight}. ${layer.note}${source}`;
    Object.assign(byId("map-warning"), { textContent: layer.warning, hidden: !layer.warning });
    this.recolour();
    this.draw();
    this.canvas.ariaBusy = false;
  }

  recolour() {
    const choice = this.offer("colour", Object.keys(colourings(this.layer, this.columns)));
    this.painted = paint(this.layer, this.columns, choice, this.data.scales);
    this.base = null;
    byId("legend").replaceChildren(...this.painted.legend);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** Centre a box, given in metres, so that it takes up a share of the canvas. */
  frame({ x, y }, share) {
    const [width, height] = this.size;
    const scale = Math.max(
      share * Math.min(width / (x[1] - x[0]), height / (y[1] - y[0])),
      this.widest,
    );
    this.look(scale, (width - scale * (x[0] + x[1])) / 2, (height - scale * (y[0] + y[1])) / 2);
  }

  fit() {
    this.widest = 0;
    this.frame(this.field, 0.9);
    this.widest = this.view.scale;
  }

  look(scale, x, y) {
    this.view = { scale, x, y };
    this.base = null;
    this.redraw();
  }

  zoom(factor, [x, y] = this.size.map((side) => side / 2)) {
    const scale = Math.min(this.view.scale * factor, Math.max(2000, this.widest));
    if (scale <= this.widest) return this.fit();
    const ratio = scale / this.view.scale;
    this.look(scale, x - (x - this.view.x) * ratio, y - (y - this.view.y) * ratio);
  }

  plotAt([left, top]) {
    const [x, y] = [(left - this.view.x) / this.view.scale, (top - this.view.y) / this.view.scale];
    this.context.resetTransform();
    return this.field.plots.findLastIndex(
      (plot) =>
        x >= plot.x[0] && x <= plot.x[1] && y >= plot.y[0] && y <= plot.y[1] &&
        this.context.isPointInPath(plot.path, x, y),
    );
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => this.draw());
  }

  inMetres(context) {
    const { scale, x, y } = this.view;
    context.setTransform(new DOMMatrix().scale(devicePixelRatio).translate(x, y).scale(scale));
  }

  /** The mosaic and the plots. It is kept, so that pointing only has to draw an outline on it. */
  drawBase() {
    const [width, height] = this.size;
    const base = new OffscreenCanvas(this.canvas.width || 1, this.canvas.height || 1);
    const context = base.getContext("2d");
    if (this.picture) {
      this.inMetres(context);
      context.transform(...this.picture.matrix);
      context.drawImage(this.picture.image, 0, 0);
    }
    this.inMetres(context);
    context.globalAlpha = byId("opacity").valueAsNumber;
    this.hatch.setTransform(context.getTransform().inverse().scale(devicePixelRatio));
    const { scale, x, y } = this.view;
    this.field.plots.forEach((plot, at) => {
      if (plot.x[1] * scale + x < 0 || plot.x[0] * scale + x > width) return;
      if (plot.y[1] * scale + y < 0 || plot.y[0] * scale + y > height) return;
      for (
        const style of [this.painted.colours[at], ...(this.painted.unusual[at] ? [this.hatch] : [])]
      ) {
        context.fillStyle = style;
        context.fill(plot.path);
      }
    });
    context.globalAlpha = 1;
    if (this.field.toScale) this.drawScaleBar(context);
    return base;
  }

  drawScaleBar(context) {
    const most = 140 / this.view.scale;
    const decade = 10 ** Math.floor(Math.log10(most));
    const metres = [5, 2, 1].map((step) => step * decade).find((length) => length <= most) ??
      decade;
    const [length, bottom] = [metres * this.view.scale, this.size[1] - 8];
    context.setTransform(new DOMMatrix().scale(devicePixelRatio));
    context.fillStyle = "#fffd";
    context.fillRect(8, bottom - 28, length + 16, 28);
    context.fillStyle = "black";
    context.fillRect(16, bottom - 8, length, 3);
    context.font = "12px sans-serif";
    context.fillText(`${Number(metres.toPrecision(1))} m`, 16, bottom - 13);
  }

  draw() {
    this.pending = null;
    if (!this.painted) return;
    [this.canvas.width, this.canvas.height] = this.size.map((side) =>
      Math.round(side * devicePixelRatio)
    );
    this.context.drawImage(this.base ??= this.drawBase(), 0, 0);
    const at = this.pinned >= 0 ? this.pinned : this.hovered;
    byId("plot").hidden = at < 0;
    if (at >= 0) this.point(at);
  }

  /** Outline a plot, and describe it beside the outline. */
  point(at) {
    const [plot, box, { scale, x, y }] = [this.field.plots[at], byId("plot"), this.view];
    this.inMetres(this.context);
    for (const [strokeStyle, width] of [["black", 4], ["white", 2]]) {
      Object.assign(this.context, { strokeStyle, lineWidth: width / scale }).stroke(plot.path);
    }
    const lines = describe(this.layer, this.columns, this.field, at);
    if (this.layer.simulated) lines.push(["Caution", this.data.simulated]);
    box.replaceChildren(
      ...lines.flatMap(([label, text]) => [element("dt", label), element("dd", text)]),
    );
    box.style.left = "0"; // measured where it has room
    const [width, height] = this.size;
    const right = plot.x[1] * scale + x + 10;
    const left = right + box.offsetWidth < width
      ? right
      : plot.x[0] * scale + x - 10 - box.offsetWidth;
    box.style.left = `${Math.max(0, Math.min(left, width - box.offsetWidth))}px`;
    box.style.top = `${Math.max(0, Math.min(plot.y[0] * scale + y, height - box.offsetHeight))}px`;
  }

  find() {
    const typed = byId("find").value.trim().toLowerCase();
    this.pinned = typed ? this.field.ids.findIndex((id) => id.toLowerCase() === typed) : -1;
    byId("find").ariaInvalid = Boolean(typed) && this.pinned < 0;
    if (this.pinned >= 0) this.frame(this.field.plots[this.pinned], 0.15);
    this.redraw();
  }

  listen() {
    for (const key of ["map", "column", "flight", "colour"]) {
      byId(`choose-${key}`).onchange = () => this.update();
    }
    byId("find").oninput = () => this.find();
    byId("opacity").oninput = () => this.look(this.view.scale, this.view.x, this.view.y);
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("zoom-all").onclick = () => this.fit();
    new ResizeObserver(() => this.field && this.fit()).observe(this.canvas);
    const wheel = (event) => {
      // With the whole field in view, scrolling down moves on through the page.
      if (!this.view || (event.deltaY > 0 && this.view.scale <= this.widest)) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-pixels / 400), [event.offsetX, event.offsetY]);
    };
    this.canvas.addEventListener("wheel", wheel, { passive: false });
  }

  listenToPointers() {
    const { canvas, pointers } = this;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      this.dragged = 0;
    };
    canvas.onpointermove = (event) => {
      if (!this.view) return;
      if (pointers.has(event.pointerId)) return this.drag(event);
      this.hovered = this.plotAt([event.offsetX, event.offsetY]);
      this.redraw();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      pointers.delete(event.pointerId);
      if (!this.view || this.dragged > 4) return;
      const at = this.plotAt([event.offsetX, event.offsetY]);
      this.pinned = at === this.pinned ? -1 : at;
      this.redraw();
    };
    canvas.onpointerleave = () => {
      this.hovered = -1;
      this.redraw();
    };
  }

  /** One pointer moves the map, and two pinch it. */
  drag({ pointerId, offsetX, offsetY }) {
    const [x, y] = this.pointers.get(pointerId);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [offsetX, offsetY]);
    this.dragged += Math.hypot(offsetX - x, offsetY - y);
    if (!other) {
      return this.look(this.view.scale, this.view.x + offsetX - x, this.view.y + offsetY - y);
    }
    const apart = (left, top) => Math.hypot(left - other[0], top - other[1]) || 1;
    this.zoom(apart(offsetX, offsetY) / apart(x, y), other);
  }
}

if (dataOf("map")) new FieldMap(dataOf("map")).update();
