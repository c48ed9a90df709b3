// Dragging over the preview selects a region. It is kept on the sheet as `region`: [left, top, right, bottom], in fractions.

const SMALLEST_SIDE = 0.01;
const drafts = new Drafts("ocr");

function show(region) {
  const sheet = element.querySelector(".sheet");
  if (!sheet) return;
  drafts.set("region", region && { page: sheet.dataset.page, region });
  sheet.region = region;
  sheet.classList.toggle("cropped", region !== null);
  if (!region) return;
  const [left, top, right, bottom] = region;
  sheet.querySelector(".region").style.inset = [top, 1 - right, 1 - bottom, left].map((side) => `${100 * side}%`).join(" ");
}

function pointIn(sheet, { clientX, clientY }) {
  const { left, top, width, height } = sheet.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height].map((value) => Math.min(1, Math.max(0, value)));
}

element.addEventListener("pointerdown", (press) => {
  const sheet = press.target.closest(".sheet");
  if (!sheet || press.button !== 0) return;
  const [x, y] = pointIn(sheet, press);
  sheet.setPointerCapture(press.pointerId);
  sheet.onlostpointercapture = () => (sheet.onpointermove = null);
  sheet.onpointermove = (move) => {
    const [toX, toY] = pointIn(sheet, move);
    const large = Math.abs(toX - x) > SMALLEST_SIDE && Math.abs(toY - y) > SMALLEST_SIDE;
    show(large ? [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)] : null);
  };
});

element.addEventListener("click", ({ target }) => target.closest("[data-uncrop]") && show(null));

// A region outlives a redraw of its page, but not a change to another.
watch("value", () => {
  const chosen = drafts.get("region");
  show(chosen && chosen.page === element.querySelector(".sheet")?.dataset.page ? chosen.region : null);
});
