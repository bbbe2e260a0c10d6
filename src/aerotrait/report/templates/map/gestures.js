// Mouse, fingers and keys on the map. The wheel and one finger are left to scroll the page.

const STEP_PX = 80;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `map` is a FieldMap. */
export function listenToGestures(map) {
  listenToMouse(map);
  listenToFingers(map);
  map.canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (press(map, event)) event.preventDefault();
  });
}

function pointOf(map, { clientX, clientY }) {
  const { left, top } = map.canvas.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function listenToMouse(map) {
  const { canvas } = map;
  let [held, dragged] = [null, 0];
  canvas.onpointerdown = (event) => {
    dragged = 0;
    if (event.pointerType === "touch" || event.button) return;
    canvas.setPointerCapture(event.pointerId);
    held = pointOf(map, event);
  };
  canvas.onpointermove = (event) => {
    if (event.pointerType === "touch") return;
    const point = pointOf(map, event);
    if (!held) return map.hover(map.plotAt(point));
    const step = [point[0] - held[0], point[1] - held[1]];
    // A hand that shakes as it clicks is not dragging.
    if (!dragged && Math.hypot(...step) < 4) return;
    [held, dragged] = [point, 1];
    map.change((view) => view.move(...step));
  };
  canvas.onpointerup = canvas.onpointercancel = () => held = null;
  canvas.onpointerleave = () => map.hover(null);
  canvas.onclick = (event) => dragged || map.toggle(map.plotAt(pointOf(map, event), 12));
  canvas.addEventListener("wheel", (event) => {
    // A pinch on a touchpad arrives as Ctrl and the wheel.
    if (!(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    const pixels = Math.max(-70, Math.min(event.deltaY * (event.deltaMode ? 30 : 1), 70));
    map.change((view) => view.zoomBy(2 ** (-pixels / 70), pointOf(map, event)));
  }, { passive: false });
}

function listenToFingers(map) {
  let last = null;
  const follow = (event) => {
    if (event.targetTouches.length !== 2) return last = null;
    if (event.cancelable) event.preventDefault();
    const [one, other] = [...event.targetTouches].map((touch) => pointOf(map, touch));
    const middle = [(one[0] + other[0]) / 2, (one[1] + other[1]) / 2];
    const apart = Math.hypot(one[0] - other[0], one[1] - other[1]) || 1;
    if (last) {
      map.change((view) => {
        view.move(middle[0] - last.middle[0], middle[1] - last.middle[1]);
        view.zoomBy(apart / last.apart, middle);
      });
    }
    last = { middle, apart };
  };
  for (const name of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
    map.canvas.addEventListener(name, follow, { passive: false });
  }
}

/** Whether the key is one of the map's. */
function press(map, { key, shiftKey }) {
  const [right, down] = ARROWS[key] ?? [];
  if (key in ARROWS && shiftKey) map.step(right, down);
  else if (key in ARROWS) map.change((view) => view.move(-right * STEP_PX, -down * STEP_PX));
  else if (key === "+" || key === "=") map.change((view) => view.zoomBy(2));
  else if (key === "-") map.change((view) => view.zoomBy(0.5));
  else if (key === "0") map.change((view) => view.showAll());
  else if (key === "Enter") map.choose(map.middlePlot());
  else if (key === "Escape") map.choose(null);
  else return false;
  return true;
}
