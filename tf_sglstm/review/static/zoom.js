// The large view's zoom: a scale, and how far the photo's centre is from the stage's.
import { shapeOf, sourceOf } from "./pictures.js";
import { $, change, clamp, currentId, state } from "./state.js";

const [LEAST_CLOSE_UP, MOST] = [2.5, 16];

function sizes() {
  const { clientWidth: width, clientHeight: height } = $("#stage");
  const shape = shapeOf(sourceOf(currentId(), "full", "large", "small")) ?? { width, height };
  const fitted = Math.min(width / shape.width, height / shape.height);
  return { width, height, shape, fitted };
}

function show(scale, x, y) {
  const { width, height, shape, fitted } = sizes();
  const within = (value, side, room) => clamp(value, -Math.max(0, side * fitted * scale - room) / 2, Math.max(0, side * fitted * scale - room) / 2);
  change({ zoom: scale > 1.01 ? { scale, x: within(x, shape.width, width), y: within(y, shape.height, height) } : null });
}

// The point under the pointer stays where it is.
export function zoomBy(factor, pointer) {
  const { scale = 1, x = 0, y = 0 } = state.zoom ?? {};
  const box = $("#stage").getBoundingClientRect();
  const [atX, atY] = pointer ? [pointer.clientX - box.x - box.width / 2, pointer.clientY - box.y - box.height / 2] : [0, 0];
  const by = clamp(scale * factor, 1, MOST) / scale;
  show(scale * by, atX + (x - atX) * by, atY + (y - atY) * by);
}

export const toggleZoom = (pointer) => (state.zoom ? change({ zoom: null }) : zoomBy(LEAST_CLOSE_UP, pointer));
export const pan = (x, y) => state.zoom && show(state.zoom.scale, state.zoom.x + x, state.zoom.y + y);
