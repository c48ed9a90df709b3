// The webcam, in the dialog of composer.html. `deliver` is given each picture or clip as a File.

async function openCamera(dialog, deliver) {
  if (!navigator.mediaDevices) throw new Error("a browser allows it only on HTTPS or localhost");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  const [video, shoot, record] = ["video", "#shoot", "#record"].map((selector) => dialog.querySelector(selector));
  const finish = (blob, name) => {
    if (dialog.open) deliver(new File([blob], name, { type: blob.type }));
    dialog.close();
  };

  shoot.onclick = () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob((blob) => finish(blob, "camera.jpg"), "image/jpeg", 0.92);
  };

  const recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => finish(data, data.type.includes("mp4") ? "camera.mp4" : "camera.webm");
  record.textContent = "Record a clip";
  record.onclick = () => {
    if (recorder.state === "recording") return recorder.stop();
    recorder.start();
    record.textContent = "Finish the clip";
  };

  shoot.disabled = record.disabled = true;
  video.onloadeddata = () => (shoot.disabled = record.disabled = false);
  video.srcObject = stream;
  dialog.onclose = () => stream.getTracks().forEach((track) => track.stop());
  dialog.showModal();
}
