// Where a field lies on a canvas: turned and widened to fill it, then zoomed and moved.

import { middleOf } from "map/fields.js";

const WORTH_TURNING = 1.25;
const WORTH_WIDENING = 1.5;
const MOST_WIDENING = 3;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class View {
  /** It takes the whole `width`, and as much of `mostHeight` as the field can fill. */
  constructor(field, width, mostHeight, trueShapes = false) {
    const sides = ["x", "y"].map((axis) =>
      field.box[axis][1] - field.box[axis][0] + 2 * field.margin
    );
    const fitting = ([across, down]) => Math.min(width / across, mostHeight / down);
    const canTurn = field.hasShapes && !field.ofParcels;
    this.turned = canTurn && fitting(sides.toReversed()) > WORTH_TURNING * fitting(sides);
    const [whole, plot] = [sides, field.usual].map((own) => this.turned ? own.toReversed() : own);
    const scale = fitting(whole);
    // A strip of a field has its plots widened, but never beyond squares.
    const widening = [width, mostHeight].map((room, axis) => {
      const [slack, narrowness] = [room / (scale * whole[axis]), plot[1 - axis] / plot[axis]];
      if (!field.hasShapes) return Math.min(slack, 2 * MOST_WIDENING);
      const most = Math.min(narrowness, MOST_WIDENING);
      return slack > WORTH_WIDENING && most > 1.2 && !field.ofParcels ? Math.min(slack, most) : 1;
    });
    this.canWiden = field.hasShapes && Math.max(...widening) > 1;
    this.toScale = field.hasShapes && (trueShapes || !this.canWiden);
    this.scales = widening.map((factor) => scale * (this.toScale ? 1 : factor));
    this.plotSides = plot.map((side, axis) => side * this.scales[axis]);
    const height = Math.round(clamp(whole[1] * this.scales[1], 0.4 * mostHeight, mostHeight));
    Object.assign(this, { field, width, height });
    this.showAll();
  }

  /** A copy that is larger by one factor across and another down. */
  enlarged(factors, height) {
    const times = (sides) => sides.map((side, axis) => side * factors[axis]);
    const [scales, plotSides] = [times(this.scales), times(this.plotSides)];
    const toScale = this.toScale && factors[0] === factors[1];
    return Object.assign(Object.create(this), { scales, plotSides, toScale, height });
  }

  showAll() {
    this.look(1, middleOf(this.field.box));
  }

  /** The middle of the canvas always stays over the field. */
  look(zoom, middle) {
    const { x, y } = this.field.box;
    this.zoom = clamp(zoom, 1, Math.max(4, 2 * this.width / Math.max(...this.plotSides)));
    this.middle = { x: clamp(middle.x, ...x), y: clamp(middle.y, ...y) };
    this.matrix = new DOMMatrix().translate(this.width / 2, this.height / 2)
      .scale(...this.scales.map((scale) => scale * this.zoom))
      .rotate(this.turned ? 90 : 0).translate(-this.middle.x, -this.middle.y);
  }

  /** The place in the field that is under a point of the canvas. */
  under([x, y]) {
    return this.matrix.inverse().transformPoint({ x, y });
  }

  move(right, down) {
    this.look(this.zoom, this.under([this.width / 2 - right, this.height / 2 - down]));
  }

  /** What is under `point` stays there. */
  zoomBy(factor, point = [this.width / 2, this.height / 2]) {
    if (factor < 1 && this.zoom * factor <= 1) return this.showAll();
    const place = this.under(point);
    this.look(this.zoom * factor, this.middle);
    const moved = this.matrix.transformPoint(place);
    this.move(point[0] - moved.x, point[1] - moved.y);
  }

  /** A plot's box on the canvas, by its middle and its sides. */
  boxOf({ x: [left, right], y: [top, bottom] }) {
    const { a, b, c, d, e, f } = this.matrix;
    const [x, y, across, down] = [
      (left + right) / 2,
      (top + bottom) / 2,
      right - left,
      bottom - top,
    ];
    const [width, height] = [Math.abs(a * across + c * down), Math.abs(b * across + d * down)];
    return { x: a * x + c * y + e, y: b * x + d * y + f, width, height };
  }

  /** Whether any of a box is on the canvas. */
  touches({ x, y, width, height }) {
    return Math.abs(2 * x - this.width) < this.width + width &&
      Math.abs(2 * y - this.height) < this.height + height;
  }

  holds({ x, y, width, height }) {
    return this.touches({ x, y, width: -width, height: -height });
  }

  /** Brings some plots into sight, moving no more than that takes. */
  reveal(plots) {
    if (plots.every((plot) => this.holds(this.boxOf(plot)))) return;
    if (plots.length === 1) this.look(this.zoom, middleOf(plots[0]));
    else this.showAll();
  }

  /** Comes near enough to a plot to read its ID. */
  approach(plot) {
    const { width, height } = this.boxOf(plot);
    const factor = Math.max(40 / Math.max(width, height), 14 / Math.min(width, height));
    if (factor > 1) this.look(this.zoom * factor, middleOf(plot));
    this.reveal([plot]);
  }
}
