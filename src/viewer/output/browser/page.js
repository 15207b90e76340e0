// A remote window: it shows the pictures that it is sent, and sends input. protocol.rs is the other end.

/** @typedef {(message: Record<string, unknown>) => void} Send */

/**
 * The part of anywidget's model that a cell uses.
 * @typedef {object} Model
 * @property {(name: string) => number[]} get
 * @property {(content: string) => void} send
 * @property {(event: string, listener: (text: string, buffers: DataView[]) => void) => void} on
 * @property {(event: string, listener: (text: string, buffers: DataView[]) => void) => void} off
 */

/** The pixels of a wheel event in one notch, by its `deltaMode`. */
const NOTCH = [100, 3, 1];
const RETRY_MS = 500;
/** After this many failures in a row, the program has probably been killed. */
const HOPEFUL_RETRIES = 10;

class RemoteWindow {
  /**
   * @param {HTMLElement} root It gives the window its size.
   * @param {Send} send
   */
  constructor(root, send) {
    this.send = send;
    this.root = root;
    this.canvas = document.createElement("canvas");
    this.notice = document.createElement("div");
    this.hasEnded = false;
    /** @type {(title: string) => void} */
    this.onTitle = () => {};
    /** Pictures are decoded side by side, and drawn in order. */
    this.drawn = Promise.resolve();
    /** @type {Map<string, string>} The keys that are down, by their places on the keyboard. */
    this.keys = new Map();
    /** The buttons that are down, as `PointerEvent.buttons` has them. */
    this.buttons = 0;

    Object.assign(root.style, { position: "relative", overflow: "hidden", background: "black" });
    Object.assign(this.canvas.style, { position: "absolute", width: "100%", height: "100%", objectFit: "contain" });
    Object.assign(this.canvas.style, { outline: "none", touchAction: "none" });
    Object.assign(this.notice.style, { position: "absolute", top: "45%", width: "100%", padding: "0.6em 0" });
    Object.assign(this.notice.style, { background: "#000b", color: "white", textAlign: "center" });
    Object.assign(this.notice.style, { font: "16px sans-serif", pointerEvents: "none" });
    this.notice.role = "status";
    this.canvas.tabIndex = 0;
    // JupyterLab then leaves the keys to the canvas.
    this.canvas.dataset.lmSuppressShortcuts = "true";
    root.append(this.canvas, this.notice);
    this.say("Waiting for the first frame…");

    this.closing = new AbortController();
    this.followSize();
    this.followPointer();
    this.followKeys();
    document.addEventListener("visibilitychange", () => this.announce(), { signal: this.closing.signal });
  }

  /** @param {string} text */
  say(text) {
    this.notice.textContent = text;
    this.notice.hidden = !text;
  }

  /** Tells the program whether anyone is looking, and at what size. */
  announce() {
    this.send({ type: "watching", value: !document.hidden });
    this.sendSize();
  }

  sendSize() {
    const { width, height } = this.root.getBoundingClientRect();
    const scale = window.devicePixelRatio;
    if (width > 0 && height > 0 && !document.hidden) {
      this.send({ type: "size", width: width * scale, height: height * scale, scale });
    }
  }

  followSize() {
    const { signal } = this.closing;
    const observer = new ResizeObserver(() => this.sendSize());
    observer.observe(this.root);
    signal.addEventListener("abort", () => observer.disconnect());
    // A move to another monitor changes the density alone.
    const watchDensity = () => {
      const query = matchMedia(`(resolution: ${window.devicePixelRatio}dppx)`);
      const changed = () => {
        this.sendSize();
        watchDensity();
      };
      query.addEventListener("change", changed, { once: true, signal });
    };
    watchDensity();
  }

  /**
   * Sends the cursor in the picture's pixels, and each button that has changed.
   * @param {PointerEvent} event
   */
  sendPointer(event) {
    const box = this.canvas.getBoundingClientRect();
    const { width, height } = this.canvas;
    const zoom = Math.min(box.width / width, box.height / height);
    const x = (event.clientX - box.left - box.width / 2) / zoom + width / 2;
    const y = (event.clientY - box.top - box.height / 2) / zoom + height / 2;
    this.send({ type: "cursor", x, y });
    // The bits are left, right and middle, and the numbers left, middle and right.
    for (const [button, bit] of [1, 4, 2].entries()) {
      if ((event.buttons ^ this.buttons) & bit) {
        this.send({ type: "button", button, down: (event.buttons & bit) !== 0 });
      }
    }
    this.buttons = event.buttons;
  }

  followPointer() {
    const { canvas } = this;
    canvas.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      canvas.focus({ preventScroll: true });
      canvas.setPointerCapture(event.pointerId);
      this.sendPointer(event);
    });
    canvas.addEventListener("pointermove", (event) => this.sendPointer(event));
    canvas.addEventListener("pointerup", (event) => this.sendPointer(event));
    canvas.addEventListener("pointercancel", (event) => this.sendPointer(event));
    canvas.addEventListener("pointerleave", () => this.send({ type: "leave" }));
    canvas.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
    const turn = (/** @type {WheelEvent} */ event) => {
      // In a notebook, the wheel scrolls past a window that has not been clicked.
      if (document.activeElement === canvas) {
        event.preventDefault();
        this.send({ type: "wheel", notches: -event.deltaY / NOTCH[event.deltaMode] });
      }
    };
    canvas.addEventListener("wheel", turn, { passive: false });
  }

  /** @param {string} code */
  releaseKey(code) {
    const key = this.keys.get(code);
    if (key !== undefined) {
      this.keys.delete(code);
      this.send({ type: "key", key, down: false });
    }
  }

  followKeys() {
    const { canvas } = this;
    canvas.addEventListener("keydown", (event) => {
      // The browser keeps its shortcuts, and Tab still leaves the window.
      if (event.ctrlKey || event.metaKey || event.key === "Tab" || /^F\d/.test(event.key)) {
        return;
      }
      event.preventDefault();
      event.stopPropagation();
      const key = this.keys.get(event.code) ?? event.key;
      this.keys.set(event.code, key);
      this.send({ type: "key", key, down: true });
    });
    canvas.addEventListener("keyup", (event) => this.releaseKey(event.code));
    canvas.addEventListener("blur", () => [...this.keys.keys()].forEach((code) => this.releaseKey(code)));
  }

  /** @param {string} text */
  receiveText(text) {
    const message = JSON.parse(text);
    if (message.type === "hello") {
      this.onTitle(message.title);
      this.canvas.ariaLabel = message.title;
    } else if (message.type === "ended") {
      this.hasEnded = true;
      this.say("The program has ended.");
    }
  }

  /** @param {DataView} message */
  receivePicture(message) {
    const word = (/** @type {number} */ index) => message.getUint32(4 * index, true);
    /** @type {Promise<{top: number, bitmap: ImageBitmap}>[]} */
    const strips = [];
    for (let at = 16; at < message.byteLength; ) {
      const top = message.getUint32(at, true);
      const length = message.getUint32(at + 4, true);
      const jpeg = new Uint8Array(/** @type {ArrayBuffer} */ (message.buffer), message.byteOffset + at + 8, length);
      strips.push(createImageBitmap(new Blob([jpeg], { type: "image/jpeg" })).then((bitmap) => ({ top, bitmap })));
      at += 8 + length;
    }
    const draw = async () => {
      try {
        if (strips.length > 0) {
          this.draw(word(1), word(2), word(3), await Promise.all(strips));
        }
      } finally {
        this.send({ type: "shown", number: word(0) });
      }
    };
    this.drawn = this.drawn.then(draw, draw);
  }

  /**
   * @param {number} width
   * @param {number} height
   * @param {number} shrink The pixels along the side of one texel.
   * @param {{top: number, bitmap: ImageBitmap}[]} strips
   */
  draw(width, height, shrink, strips) {
    if (this.canvas.width !== width || this.canvas.height !== height) {
      Object.assign(this.canvas, { width, height });
    }
    const context = this.canvas.getContext("2d", { alpha: false });
    for (const { top, bitmap } of strips) {
      context?.drawImage(bitmap, 0, top, bitmap.width * shrink, bitmap.height * shrink);
      bitmap.close();
    }
    if (!this.hasEnded) {
      this.say("");
    }
  }
}

/** Fills the page with a window, and keeps that connected to the address that the page came from. */
export function fillPage() {
  /** @type {WebSocket | undefined} */
  let socket;
  let failures = 0;
  Object.assign(document.body.style, { margin: "0", width: "100vw", height: "100dvh" });
  const remote = new RemoteWindow(document.body, (message) => {
    if (socket?.readyState === WebSocket.OPEN) {
      socket.send(JSON.stringify(message));
    }
  });
  remote.onTitle = (title) => {
    document.title = title;
  };
  remote.canvas.focus();

  const connect = () => {
    socket = new WebSocket(location.href.split("#")[0].replace(/^http/, "ws"));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      failures = 0;
      remote.say("Waiting for a frame…");
      remote.announce();
    };
    socket.onmessage = ({ data }) =>
      typeof data === "string" ? remote.receiveText(data) : remote.receivePicture(new DataView(data));
    socket.onclose = () => {
      if (remote.hasEnded) {
        return;
      }
      failures += 1;
      const isHopeful = failures <= HOPEFUL_RETRIES;
      remote.say(isHopeful ? "Reconnecting…" : "The program has ended, cannot be reached, or has too many clients.");
      setTimeout(connect, isHopeful ? RETRY_MS : 6 * RETRY_MS);
    };
  };
  connect();
}

/** A notebook's cell, as anywidget takes one. */
export default {
  /** @param {{model: Model, el: HTMLElement}} cell */
  render({ model, el }) {
    const [width, height] = model.get("size");
    const root = document.createElement("div");
    Object.assign(root.style, { width: `min(100%, ${width}px)`, aspectRatio: `${width} / ${height}`, resize: "both" });
    el.append(root);
    const remote = new RemoteWindow(root, (message) => model.send(JSON.stringify(message)));
    const receive = (/** @type {string} */ text, /** @type {DataView[]} */ buffers) =>
      text ? remote.receiveText(text) : remote.receivePicture(buffers[0]);
    model.on("msg:custom", receive);
    model.send("opened");
    remote.announce();
    return () => {
      model.off("msg:custom", receive);
      remote.closing.abort();
      model.send("closed");
    };
  },
};
