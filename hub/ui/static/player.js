// Plays a clip or a recording, in the markup of parts.html. What the browser cannot play shows as our frames.

class Player {
  #address;
  #seconds = 0;
  // Each is `{seconds, src}`, in order. One that has `start` stands for the time from then on.
  frames = [];

  constructor(root) {
    [this.root, this.video, this.still] = [root, root.querySelector("video"), root.querySelector("figure")];
    this.video.addEventListener("error", () => this.#fallBack("The file cannot be played here."));
    // A browser that knows only the sound's codec plays that, and reports nothing.
    this.video.addEventListener("loadedmetadata", () => {
      this.root.toggleAttribute("data-sound-only", !this.video.videoWidth);
      this.video.currentTime = this.#seconds;
      if (!this.video.videoWidth && this.frames.length) this.#fallBack("Only its sound can be played here.", false);
    });
    this.video.addEventListener("timeupdate", () => this.#show(this.video.currentTime));
    new IntersectionObserver(() => this.root.offsetParent || this.video.pause()).observe(this.root);
  }

  open(address, frames) {
    [this.frames, this.root.hidden] = [frames, false];
    if (address && address === this.#address) return;
    [this.#address, this.#seconds, this.video.hidden, this.still.hidden] = [address, 0, false, true];
    if (address) this.video.src = address;
    else this.#fallBack("The file is not kept with a saved chat.");
  }

  seek(seconds) {
    this.#seconds = seconds;
    this.#show(seconds);
    if (this.video.hidden) return;
    this.video.currentTime = seconds;
    // It is refused when the file cannot be played, and the error event has said so.
    this.video.play().catch((error) => console.debug(error));
  }

  close() {
    this.video.pause();
    this.root.hidden = true;
  }

  // Call it when `frames` has grown.
  refresh() {
    this.#show(this.#seconds);
  }

  #fallBack(reason, silent = true) {
    if (silent) this.video.pause();
    [this.reason, this.video.hidden, this.still.hidden] = [reason, silent, false];
    this.refresh();
  }

  #show(seconds) {
    this.root.dispatchEvent(new CustomEvent("moved", { bubbles: true, detail: seconds }));
    if (this.still.hidden) return;
    const distance = (frame) => Math.abs(frame.seconds - seconds);
    const [nearest] = this.frames.toSorted((a, b) => distance(a) - distance(b));
    const frame = this.frames.findLast(({ start }) => start <= seconds) ?? nearest;
    const picture = this.still.querySelector("img");
    Object.assign(picture, { hidden: !frame }, frame && { src: frame.src });
    const clock = frame && `${Math.floor(frame.seconds / 60)}:${String(Math.floor(frame.seconds % 60)).padStart(2, "0")}`;
    this.still.querySelector("figcaption").textContent = frame ? `${this.reason} This is the frame at ${clock}.` : this.reason;
  }
}
