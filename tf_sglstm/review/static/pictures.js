// Loads the pictures a few at a time, the most urgent first. A browser opens only six
// connections, so a screenful of large photos would otherwise hold up every save.
import { between, nearScreen } from "./layout.js";
import { draw, pictureOf, state } from "./state.js";

const AT_ONCE = 4;
const LARGE_KEPT = 6;
const [shapes, failed, loading] = [new Map(), new Set(), new Set()];
const decoded = new Map(); // The last large ones stay in memory, so that they appear at once.
let isDrawDue = false;

const addressOf = (id, size) => `/photo/${size}/${pictureOf(id)}`;
export const sourceOf = (id, ...sizes) => sizes.map((size) => addressOf(id, size)).find((address) => shapes.has(address));
export const shapeOf = (address) => shapes.get(address);
export const hasFailed = (id) => failed.has(addressOf(id, "small"));
export const retryPictures = () => failed.clear();

function load(address) {
  const image = Object.assign(new Image(), { src: address });
  loading.add(address);
  image.decode().then(
    () => {
      shapes.set(address, { width: image.naturalWidth, height: image.naturalHeight });
      if (address.includes("/large/")) decoded.set(address, image);
      if (decoded.size > LARGE_KEPT) decoded.delete(decoded.keys().next().value);
    },
    () => failed.add(address),
  ).finally(() => {
    loading.delete(address);
    keepPicturesLoaded();
    if (!isDrawDue) requestAnimationFrame(() => [(isDrawDue = false), draw()]);
    isDrawDue = true;
  });
}

// Runs after each drawing.
export function keepPicturesLoaded() {
  const { index, isLarge, zoom } = state;
  const at = (size, first, last) => between(index + first, index + last + 1).map((id) => addressOf(id, size));
  const large = isLarge ? [...at("large", 0, 0), ...(zoom ? at("full", 0, 0) : []), ...at("large", 1, 2), ...at("large", -1, -1)] : [];
  for (const address of [...at("small", 0, 0), ...large, ...nearScreen().map((id) => addressOf(id, "small"))]) {
    if (loading.size >= AT_ONCE) return;
    if (!shapes.has(address) && !failed.has(address) && !loading.has(address)) load(address);
  }
}
