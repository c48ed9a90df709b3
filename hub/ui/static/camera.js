// The camera and the microphone. `deliver` is given each picture, clip or recording as a File.

const REAR_CAMERA = { video: { facingMode: "environment" } };

function devices() {
  if (!navigator.mediaDevices) throw new Error("a browser allows it only on HTTPS or localhost");
  return navigator.mediaDevices;
}

function release(stream) {
  stream?.getTracks().forEach((track) => track.stop());
}

// What a <video> shows now, as a JPEG that is at most `longest` pixels a side.
function snapshot(video, longest = Infinity) {
  const scale = Math.min(1, longest / Math.max(video.videoWidth, video.videoHeight));
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) => Math.round(scale * side));
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
}

const ending = (blob) => (blob.type.includes("mp4") ? "mp4" : "webm");

class Microphone {
  #recorder;

  constructor(button, status, deliver) {
    Object.assign(this, { button, status, deliver });
  }

  async toggle() {
    if (this.#recorder) return this.finish();
    this.button.disabled = true;
    try {
      this.#record(await devices().getUserMedia({ audio: true }));
    } finally {
      this.button.disabled = false;
    }
  }

  // Resolves once any recording has been delivered.
  async finish() {
    if (!this.#recorder) return;
    const delivered = new Promise((resolve) => this.#recorder.addEventListener("stop", resolve));
    this.#recorder.stop();
    await delivered;
  }

  #record(stream) {
    const show = (on) => {
      this.button.ariaPressed = on;
      this.status.textContent = on ? "Recording. Press again to finish." : "";
    };
    this.#recorder = Object.assign(new MediaRecorder(stream), {
      ondataavailable: ({ data }) => data.size && this.deliver(new File([data], `voice.${ending(data)}`, { type: data.type })),
      onstop: () => {
        release(stream);
        this.#recorder = null;
        show(false);
      },
    });
    this.#recorder.start();
    show(true);
  }
}

// In the dialog of composer.html. The microphone is asked for only when a clip is recorded.
async function openCamera(dialog, deliver) {
  const stream = await devices().getUserMedia(REAR_CAMERA);
  const [video, shoot, record] = ["video", "#shoot", "#record"].map((selector) => dialog.querySelector(selector));
  const finish = (blob, name) => {
    if (dialog.open) deliver(new File([blob], name, { type: blob.type }));
    dialog.close();
  };

  shoot.onclick = async () => finish(await snapshot(video), "camera.jpg");

  const startRecording = async () => {
    record.disabled = true;
    const [{ value: sound }] = await Promise.allSettled([devices().getUserMedia({ audio: true })]);
    if (!dialog.open) return release(sound);
    sound?.getTracks().forEach((track) => stream.addTrack(track));
    const recorder = new MediaRecorder(stream);
    recorder.ondataavailable = ({ data }) => finish(data, `camera.${ending(data)}`);
    recorder.start();
    const textContent = sound ? "Finish the clip" : "Finish the clip, without sound";
    Object.assign(record, { textContent, disabled: false, onclick: () => recorder.stop() });
  };
  Object.assign(record, { textContent: "Record a clip", onclick: startRecording });

  shoot.disabled = record.disabled = true;
  video.onloadeddata = () => (shoot.disabled = record.disabled = false);
  video.srcObject = stream;
  dialog.onclose = () => release(stream);
  dialog.showModal();
}
