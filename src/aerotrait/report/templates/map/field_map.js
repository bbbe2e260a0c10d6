// The map on the screen: its view of a scene, and which plots are chosen or pointed at.

import { byId } from "page/basics.js";
import { bearings, drawField, drawLabels, drawMarks } from "map/drawing.js";
import { View } from "map/view.js";

const CHOSEN = "#e6007e";

/** Calls `onChoice(plot)` when the reader chooses a plot or none, and `onHover` likewise. */
export class FieldMap {
  chosen = [];
  /** The other plots of the chosen one's variety, or those that Find matches. */
  related = [];
  hovered = null;

  constructor(canvas, { onChoice, onHover }) {
    Object.assign(this, { canvas, onChoice, onHover, context: canvas.getContext("2d") });
    // A phone's height changes as it scrolls, which must not move the map.
    const resized = () => this.view && this.room && this.room !== this.view.width && this.layOut();
    new ResizeObserver(() => requestAnimationFrame(resized)).observe(canvas.parentElement);
  }

  get room() {
    return this.canvas.parentElement.clientWidth;
  }

  show(scene) {
    const same = scene.field === this.scene?.field;
    this.scene = scene;
    if (!same) Object.assign(this, { chosen: [], related: [], hovered: null }).layOut();
    this.base = null;
    this.draw();
  }

  layOut() {
    const [{ field }, before, width] = [this.scene, this.view, this.room || innerWidth];
    // On a narrow screen the plot's values stand under the map, and need room too.
    const most = Math.min(Math.max(innerHeight * (width < 600 ? 0.6 : 0.72), 240), 900);
    this.view = new View(field, width, most, byId("true-shapes").checked);
    this.canvas.style.height = `${this.view.height}px`;
    byId("true-shapes").parentElement.hidden = !this.view.canWiden;
    this.change((view) => before?.field === field && view.look(before.zoom, before.middle));
  }

  /** Lets `move` change the view, and draws the result. */
  change(move) {
    if (!this.view) return;
    move(this.view);
    this.base = null;
    this.redraw();
  }

  mark(chosen, related = []) {
    Object.assign(this, { chosen, related, hovered: null }).redraw();
  }

  hover(plot) {
    if (plot === this.hovered) return;
    Object.assign(this, { hovered: plot }).redraw();
    this.onHover(plot);
  }

  choose(plot) {
    this.onChoice(plot);
  }

  toggle(plot) {
    this.choose(this.chosen.length === 1 && plot === this.chosen[0] ? null : plot);
  }

  /** The plot under a point, or else the nearest within `reach` pixels. */
  plotAt(point, reach = 0) {
    if (!this.view) return null;
    const { x, y } = this.view.under(point);
    this.context.resetTransform();
    const inside = this.scene.field.plots.findLast((plot) =>
      x >= plot.x[0] && x <= plot.x[1] && y >= plot.y[0] && y <= plot.y[1] &&
      this.context.isPointInPath(plot.path, x, y)
    );
    if (inside || !reach) return inside ?? null;
    const beyond = (distance, side) => Math.max(Math.abs(distance) - side / 2, 0);
    const gapTo = (box) =>
      Math.hypot(beyond(box.x - point[0], box.width), beyond(box.y - point[1], box.height));
    return this.nearest(gapTo, reach);
  }

  nearest(distanceOf, reach = Infinity) {
    let found = null;
    for (const plot of this.scene.field.plots) {
      const distance = distanceOf(this.view.boxOf(plot));
      if (distance < reach) [found, reach] = [plot, distance];
    }
    return found;
  }

  middlePlot() {
    return this.plotAt([this.view.width / 2, this.view.height / 2], Infinity);
  }

  /** Chooses the next plot in a direction on the screen. */
  step(right, down) {
    if (!this.chosen.length) return this.choose(this.middlePlot());
    const from = this.view.boxOf(this.chosen[0]);
    const next = this.nearest(({ x, y }) => {
      const [across, along] = [(x - from.x) / from.width, (y - from.y) / from.height];
      const ahead = across * right + along * down;
      return ahead > 0.5 ? ahead + 4 * Math.abs(across * down + along * right) : Infinity;
    });
    if (!next) return;
    this.change((view) => view.reveal([next]));
    this.choose(next);
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => this.draw());
  }

  /** The field is kept as `base`, so that pointing at a plot only has to draw an outline. */
  draw() {
    const { canvas, context, view } = this;
    cancelAnimationFrame(this.pending);
    this.pending = null;
    if (!this.base) {
      this.base = drawField(view, this.scene, devicePixelRatio);
      drawLabels(this.base.getContext("2d"), view);
      byId("bearings").replaceChildren(...bearings(view));
    }
    Object.assign(canvas, { width: this.base.width, height: this.base.height });
    context.drawImage(this.base, 0, 0);
    context.scale(devicePixelRatio, devicePixelRatio);
    drawMarks(context, view, this.related, CHOSEN, 1.5);
    drawMarks(context, view, this.hovered ? [this.hovered] : [], "black", 1.5);
    drawMarks(context, view, this.chosen, CHOSEN, 4);
  }
}
